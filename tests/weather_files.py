"""An invented year of weather, as an EPW file."""

from __future__ import annotations

import datetime
import math
from pathlib import Path

DESIGN = {
    "0.4%": 37.0,
    "1%": 35.5,
    "2%": 34.0,
    "5-year": 41.4,
    "10-year": 42.6,
    "20-year": 43.7,
    "50-year": 45.2,
}
_HEATING = "Heating,1,-5,-3,-12,1.3,-1,-10,1.6,2,13,9,12,11,5,340"
_COOLING = (
    "Cooling,8,10,37.0,23,35.5,22.8,34.0,22.5,26,33,25.5,32.5,25,32,4,170,"
    "24,19,29,23.5,18.5,28.5,23,18,28,81,33,79,32.5,77,32"
)
_WIND = "Extremes,12,10.5,9"
_DRY_BULBS = "-8,40.0,1.5,2.0,-9.1,41.4,-10,42.6,-10.8,43.7,-11.9,45.2"
_WET_BULBS = "-9,27.0,1.5,1.0,-10.1,27.7,-11,28.3,-11.8,28.9,-12.9,29.6"
_CONDITIONS = {
    2009: f"1,ASHRAE 2009,,{_HEATING},{_COOLING},700,{_WIND},29.5,{_DRY_BULBS}",
    2021: f"1,ASHRAE 2021,,{_HEATING},0.5,{_COOLING},29.5,{_WIND},{_DRY_BULBS}",
    2025: f"1,ASHRAE 2025,{_HEATING},0.5,{_COOLING},29.5,{_WIND},{_DRY_BULBS},{_WET_BULBS}",
    None: "0",
}


def write_epw(
    path: Path,
    *,
    peak: float = 40.0,
    hottest: tuple[int, int, int] = (8, 7, 16),
    edition: int | None = 2021,
    leap: bool = False,
    per_hour: int = 1,
) -> Path:
    """Write a year for "Testville", 200 m up, and return `path`.

    The dry bulb reaches `peak` [degC] once, at `hottest` (month, day, hour). It falls by up to
    10 K with the time of day and 25 K with the season. The dew point is 20 K below it and the
    pressure is 99 kPa. The header holds `DESIGN` in the layout of an ASHRAE `edition`.
    """
    year = 2024 if leap else 2023
    new_year = datetime.datetime(year, 1, 1)
    hours = 24 * (365 + leap)
    peak_hour = (datetime.datetime(year, *hottest[:2]) - new_year).days * 24 + hottest[2]
    lines = [
        "LOCATION,Testville,TX,USA,Invented,000000,32.9,-97.0,-6.0,200.0",
        f"DESIGN CONDITIONS,{_CONDITIONS[edition]}",
        "TYPICAL/EXTREME PERIODS,0",
        "GROUND TEMPERATURES,0",
        f"HOLIDAYS/DAYLIGHT SAVINGS,{'Yes' if leap else 'No'},0,0,0",
        'COMMENTS 1,"Invented, for tests"',
        "COMMENTS 2,",
        f"DATA PERIODS,1,{per_hour},Data,Sunday,1/ 1,12/31",
    ]
    rest = "0,0,330,0,0,0,0,0,0,0,180,4.1,5,5,16.0,77777,9,999999999,12,0.085,0,88,0.15,0.0,0.0"
    for index in range(hours * per_hour):
        hour, part = divmod(index, per_hour)
        date = new_year + datetime.timedelta(hours=hour)
        since = (index + 1) / per_hour - peak_hour
        dry = peak - 10 * math.sin(math.pi * since / 24) ** 2
        dry -= 25 * math.sin(math.pi * since / hours) ** 2
        if since:  # so that rounding makes no ties
            dry = min(dry, peak - 0.1)
        lines.append(
            f"{year},{date.month},{date.day},{date.hour + 1},{60 * (part + 1) // per_hour},?9?9,"
            f"{dry:.1f},{dry - 20:.1f},30,99000,{rest}"
        )
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path
