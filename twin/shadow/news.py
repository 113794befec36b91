"""Turns findings and forecasts into log entries, when they have changed enough to be told."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from plant.base.log import Entry
from plant.base.wording import span
from twin.shadow.forecast.result import UNPOWERED
from twin.shadow.points import WHAT_IFS

# A time is told again once it has changed by this share of what was last told, and this much [s].
_SHARE, _LEAST = 0.15, 10.0

Json = Mapping[str, Any]


def identity(finding: Json) -> tuple[str, ...]:
    """What stays the same while a finding stands."""
    return finding["equipment"], finding["kind"], finding["point"]


class News:
    """It remembers what it last told."""

    def __init__(self) -> None:
        self._findings: dict[tuple[str, ...], Json] = {}
        self._forecast: Json | None = None

    def of_findings(self, time: float, findings: Sequence[Json]) -> list[Entry]:
        """Those that are new, and those that have gone."""
        before, now = self._findings, {identity(each): each for each in findings}
        self._findings = now
        gone = [(key, "cleared", before[key]["message"]) for key in before if key not in now]
        new = [(key, "found", now[key]["message"]) for key in now if key not in before]
        return [Entry(0, time, "findings", key[0], did, why) for key, did, why in (*gone, *new)]

    def of_forecast(self, time: float, forecast: Json) -> list[Entry]:
        """The forecast, unless it is much as it was."""
        if self._forecast is not None and _alike(self._forecast, forecast):
            return []
        self._forecast = forecast
        return [Entry(0, time, "forecast", "site.forecast", "ride-through", sentence(forecast))]


def of_cover(time: float, watched: Json) -> list[Entry]:
    """What this map lets it see, so that silence is not taken for all being well."""
    told = {"findings": watched["findings"]["summary"], "advice": watched["advice"]}
    return [Entry(0, time, "shadow", name, "cover", " ".join(told[name])) for name in told]


def _alike(told: Json, forecast: Json) -> bool:
    for name in WHAT_IFS:
        was, now = (each["what_ifs"][name] for each in (told, forecast))
        if "unknown" in was or "unknown" in now:
            if ("unknown" in was) != ("unknown" in now) or _gist(was) != _gist(now):
                return False
            continue
        if not forecast["event"] and _differs(was, now):
            return False
    was, now = told["event"], forecast["event"]
    if was and now:
        same = was["message"] == now["message"]
        return same and not ("first_limit_s" in now and _differs(was, now))
    return was == now and told["below_target"] == forecast["below_target"]


def _differs(was: Json, now: Json) -> bool:
    then, mid = was["first_limit_s"]["mid"], now["first_limit_s"]["mid"]
    return then != mid and (None in (then, mid) or abs(mid - then) > max(_SHARE * then, _LEAST))


def _gist(case: Json) -> str:
    """A reason without its numbers, which may count up while it stays the same."""
    return "".join(c for c in case["unknown"] if c.isalpha())[:24]


def sentence(forecast: Json) -> str:
    """The course of the event if there is one, or else the time to a limit in each what-if."""
    cases, event = forecast["what_ifs"], forecast["event"]
    if event:
        times = _time(event if "first_limit_s" in event else cases["power_fails"], forecast)
        throttle = event.get("first_throttle_s", {}).get("mid")
        if throttle:
            both, limit = (
                [f"{span(round(throttle))} to the throttle", times],
                event["first_limit_s"],
            )
            is_later = limit["mid"] is not None and limit["mid"] < throttle
            times = ", and ".join(both[::-1] if is_later else both)
        return f"{event['message']}. As things stand: {times}. {event['action']}"
    reasons = {each.get("unknown") for each in cases.values()}
    if len(reasons) == 1 and (why := reasons.pop()):
        return f"Not known: {why.rstrip('.')}."
    worst = [f"{each['equipment']} fails" for each in cases["worst_failure"].get("failures", ())]
    named = WHAT_IFS | {
        "worst_failure": f"{worst[0]}, which is the worst single failure"
        if worst
        else "any one thing fails"
    }
    parts = [f"if {words}, {_time(cases[name], forecast)}" for name, words in named.items()]
    below = ""
    if forecast["below_target"]:
        below = f" The ride-through is below the target of {span(forecast['target_s'])}."
    return f"I{'; '.join(parts)[1:]}.{below}" + " Not validated." * (not forecast["validated"])


def outlook(forecast: Json) -> str:
    """The time left in the event, or else if power fails."""
    words = f"If power fails now: {_time(forecast['what_ifs']['power_fails'], forecast)}."
    words = sentence(forecast) if forecast["event"] else words
    return words + " The forecast is not validated." * (not forecast["validated"])


def _time(case: Json, forecast: Json) -> str:
    if "unknown" in case:
        return f"not known ({case['unknown'].rstrip('.')})"
    horizon = span(forecast["horizon_s"])
    low, mid, high = (time and round(time) for time in case["first_limit_s"].values())
    goes_dark = str(case["limit"]).endswith(UNPOWERED)
    if mid is None:
        return f"no limit within {horizon}" + (
            f" (at worst {span(low)})" if low is not None else ""
        )
    if not mid:
        return "the UPS is empty" if goes_dark else "a limit has been passed"
    longest = f"over {horizon}" if high is None else span(high)
    return f"{span(mid)} to {'an empty UPS' if goes_dark else 'a limit'} ({span(low)} to {longest})"


def last_seen(forecast: Json, when: Callable[[float], str]) -> str:
    """What to add to the reason that there is no forecast after this one, if it has an event."""
    if not (event := forecast["event"]):
        return ""
    words = f". When last seen, at {when(forecast['time'])}, t{event['message'][1:]}"
    if limit := event.get("first_limit_s", {}).get("mid"):
        words += f", with the first limit due at about {when(round(forecast['time'] + limit))}"
    return words


def when(zero: float | None, time: float) -> str:
    """A time on the building's clock, which is the local time of day if its `zero` is known."""
    if zero is None:
        return str(timedelta(seconds=round(time)))
    return f"{datetime.fromtimestamp(zero + time):%Y-%m-%d %H:%M:%S}"


def line(entry: Entry, time: str) -> str:
    """An entry, for the terminal."""
    more = f" and {entry.units - 1} more" * (entry.units > 1)
    if entry.source == "shadow":
        return f"Cover of {entry.equipment}: {entry.reason}"
    if entry.source == "forecast" or entry.action == "found":
        return f"{time}  {entry.source.removesuffix('s').capitalize()}: {entry.reason}"
    return f"{time}  {entry.equipment}{more}: {entry.action}" + f": {entry.reason}" * bool(
        entry.reason
    )
