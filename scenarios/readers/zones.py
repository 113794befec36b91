"""Time zones: their names, and local times round a change of the clocks."""

from __future__ import annotations

import datetime
import re
import zoneinfo
from functools import cache

import numpy as np

from plant.base.errors import InputError, quoted, suggest
from scenarios.readers.series import Floats

DAY = 86400.0
EPOCH = datetime.datetime(1970, 1, 1)
# Hours from UTC, as North America, Europe and a few others mean these. IST has three meanings.
_SHORT_NAMES: dict[str, float] = {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "bst": 1, "west": 1}
_SHORT_NAMES |= {"cet": 1, "mez": 1, "cest": 2, "mesz": 2, "eet": 2, "eest": 3, "sast": 2, "msk": 3}
_SHORT_NAMES |= {"gst": 4, "sgt": 8, "hkt": 8, "awst": 8, "jst": 9, "kst": 9, "acst": 9.5}
_SHORT_NAMES |= {"acdt": 10.5, "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13, "brt": -3}
_SHORT_NAMES |= {"ast": -4, "adt": -3, "est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7}
_SHORT_NAMES |= {"mdt": -6, "pst": -8, "pdt": -7, "akst": -9, "akdt": -8, "hst": -10}


def offset_of(text: str) -> float | None:
    """Seconds from UTC, for an offset such as "-05:00" or a short name such as "CDT"."""
    text = text.lower().replace("−", "-")
    if found := re.match(r"(?:utc|gmt)? ?([+-])(\d\d??):?(\d\d)?(?!\d)", text):
        seconds = 3600 * int(found[2]) + 60 * int(found[3] or 0)
        possible = seconds <= 14 * 3600 and not seconds % 900
        return float(f"{found[1]}{seconds}") if possible else None
    hours = _SHORT_NAMES.get(text.partition(" ")[0])
    return None if hours is None else 3600.0 * hours


def offset_text(seconds: float) -> str:
    """An offset from UTC as ISO 8601 writes it."""
    hours, minutes = divmod(round(abs(seconds) / 60), 60)
    return f"{'-' if seconds < 0 else '+'}{hours:02}:{minutes:02}"


@cache
def all_zones() -> dict[str, str]:
    return {name.lower(): name for name in sorted(zoneinfo.available_timezones())}


@cache
def find_zone(name: str) -> datetime.tzinfo:
    """A zone by its IANA name in any case, or a fixed offset."""
    key = name.strip().lower().replace(" ", "_")
    fixed = re.fullmatch(r"(utc|gmt)?_?[+−-][\d:]+|utc|gmt|z", key)
    if fixed and (offset := offset_of(key.replace("_", ""))) is not None:
        return datetime.timezone(datetime.timedelta(seconds=offset))
    if key in _SHORT_NAMES and key not in ("cet", "eet", "wet"):
        raise InputError(
            f"{quoted(name)} does not say whether the clocks change in summer.",
            "Name the place, as in America/Chicago, or give a fixed offset, as in UTC-06:00.",
        )
    if key not in all_zones():
        cities = [zone for zone in all_zones().values() if "/" in zone]
        same = [zone for zone in cities if zone.lower().endswith(f"/{key}")]
        fix = suggest(name, same or cities)
        if not fix.startswith("Did"):
            fix = "Write one such as America/Chicago, Europe/Berlin, UTC or UTC-06:00."
        raise InputError(f"{quoted(name)} is not a time zone.", fix)
    return zoneinfo.ZoneInfo(all_zones()[key])


def offsets_at(zone: datetime.tzinfo, times: Floats) -> Floats:
    """A zone's offset from UTC [s] at some instants."""
    changes, offsets = _changes(zone, times)
    return offsets[changes.searchsorted(times, "right")]


def offsets_of_local(zone: datetime.tzinfo, local: Floats) -> tuple[Floats, Floats]:
    """The offsets that local times have: before a change of the clocks, and after it.

    The first is the larger in the hour that autumn repeats, and the smaller in the one that spring
    skips. At all other times they are equal.
    """
    changes, offsets = _changes(zone, local)
    least, most = np.minimum(offsets[:-1], offsets[1:]), np.maximum(offsets[:-1], offsets[1:])
    return (
        offsets[(changes + most).searchsorted(local, "right")],
        offsets[(changes + least).searchsorted(local, "right")],
    )


def _changes(zone: datetime.tzinfo, times: Floats) -> tuple[Floats, Floats]:
    """The instants near `times` at which the clocks change, and the offsets between them."""

    def offset(instant: float) -> float:
        aware = (EPOCH + datetime.timedelta(seconds=instant)).replace(tzinfo=datetime.UTC)
        return (aware.astimezone(zone).utcoffset() or datetime.timedelta()).total_seconds()

    days = np.unique(np.add.outer(np.unique(times // DAY), (-1, 0, 1, 2))) * DAY
    changes, offsets = [], [offset(days[0])]
    for low, high in zip(days[:-1].tolist(), days[1:].tolist(), strict=True):
        if (new := offset(high)) != offsets[-1]:
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (low, middle) if offset(middle) == new else (middle, high)
            changes.append(high)
            offsets.append(new)
    return np.array(changes), np.array(offsets)


def written(seconds: float, zone: datetime.tzinfo | None = None) -> str:
    """An instant as people write it, in a zone or on the clock that it was read from."""
    if zone:
        seconds += offsets_at(zone, np.array([seconds]))[0]
    when = EPOCH + datetime.timedelta(seconds=round(seconds))
    return when.isoformat(" ", "seconds" if when.second else "minutes")
