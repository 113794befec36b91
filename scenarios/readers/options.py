"""What a user can say to settle a log that could be read in two ways."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class TrendOptions:
    """The user's options for reading logs. Each is used only where a file is ambiguous."""

    timezone: str | None = None  # of times that state none: "America/Chicago" or "UTC-06:00"
    day_first: bool = False
    month_first: bool = False
    year_first: bool = False
    decimal: Literal["point", "comma"] | None = None
    start: str | None = None  # the date and time at which a log of elapsed time begins
    repeats: Literal["first", "last", "mean"] | None = None  # of several values at one time
    in_scenario: bool = False  # messages name a scenario's keys, and flaws are not passed over
    elapsed_only: bool = False  # which day it was does not matter, only the time between rows

    @property
    def order(self) -> str | None:
        """The order of a date's parts, such as "dmy", if one was given."""
        asked = {"dmy": self.day_first, "mdy": self.month_first, "ymd": self.year_first}
        return next((order for order, given in asked.items() if given), None)
