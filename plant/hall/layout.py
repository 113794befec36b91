"""Rows and racks, and the labels that name them."""

from __future__ import annotations

from typing import Any

from pydantic import field_validator, model_validator

from plant.base import units
from plant.base.errors import InputError
from plant.base.spec import REQUIRED, Spec, bounded, key


class HallLayout(Spec):
    """How a hall's racks work together."""

    spares: str = key(
        "0",
        "Warm spares, which idle at the end of the last rows: a count, or a percentage of the "
        "racks, rounded down.",
    )

    domain: int = key(1, "Racks in one NVLink domain, which works or fails as one.", None, 1, 32)

    @field_validator("spares", mode="before")
    @classmethod
    def _count_or_share(cls, value: Any) -> str:
        if "%" in str(value):
            return f"{bounded(value, units.SHARE, '0%', '99%') * 100:g}%"
        number = bounded(value, units.NUMBER, 0, 99 * 32)
        if not number.is_integer():
            raise InputError(f"{number:g} is not a count.", 'Write, for example, "7" or "2%".')
        return str(int(number))

    def spares_of(self, racks: int) -> int:
        """The warm spares among so many racks."""
        if self.spares.endswith("%"):
            return int(float(self.spares[:-1]) / 100 * racks + 1e-9)
        return int(self.spares)


class Layout(HallLayout):
    """The rows of racks in each building."""

    rows: int = key(REQUIRED, "Rows of racks. Row 01 is nearest the plant.", None, 1, 99)
    racks_per_row: int = key(REQUIRED, "Liquid-cooled racks in each row.", None, 1, 32)

    @model_validator(mode="after")
    def _leaves_a_working_rack(self) -> Layout:
        if self.racks_per_row % self.domain:
            cause = f"a row of {self.racks_per_row} is not a whole number of domains."
            raise InputError(cause, "Give a number that divides it.", "domain")
        if self.spare_count >= self.racks:
            raise InputError(
                f"{self.spare_count} spares leave none of the {self.racks} racks working.",
                "Give fewer spares.",
                "spares",
            )
        return self

    @property
    def racks(self) -> int:
        """Racks in one building."""
        return self.rows * self.racks_per_row

    @property
    def spare_count(self) -> int:
        """Warm spares in one building."""
        return self.spares_of(self.racks)
