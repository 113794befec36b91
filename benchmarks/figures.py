"""Print the tables of the manual: python benchmarks/figures.py [DATA_FOLDER]"""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import twin
from plant.base.wording import span
from scenarios.case import read_scenario, settings_of
from scenarios.results.outcome import Outcome
from scenarios.studies.batches import run_cases

THROTTLE = "controllers.throttle."
TRIGGERS = {
    "None": {THROTTLE + "enabled": False},
    "Supply, 26 to 36 °C (the default)": {},
    "The same, and charge from 50% to 0%": {THROTTLE + "charge_start": "50%"},
    "The same, and charge from 90% to 50%": {
        THROTTLE + "charge_start": "90%",
        THROTTLE + "charge_full": "50%",
    },
    "The same, and 30% on loss of chillers": {THROTTLE + "chiller_loss_cap": "30%"},
}
SENSITIVITIES = {
    "tanks.volume": ("200 m3", "225 m3"),
    "tanks.figure_of_merit": ("80%", "95%"),
    "chillers.restart_delay": ("11 min", "15 min"),
    "chillers.start_stagger": ("0 s", "15 s"),
    "chillers.ramp_time": ("1 min", "6 min"),
    "chillers.water_volume": ("150 L", "2000 L"),
    "chillers.derate": ("2.1 %/K",),
    "chillers.recirculation": ("8 K",),
    "chillers.max_entering_temp": ("35 degC",),
    "primary.volume": ("125 m3",),
    "air.feed": ("generator",),
    "air.approach": ("8 K",),
    "air.coil_lag": ("0 s",),
    "air.thermal_mass_per_rack": ("0 kJ/K",),
    "pumps.feed": ("generator",),
    "cdus.feed": ("generator",),
    "racks.thermal_mass": ("50 kJ/K",),
}


def outcomes(scenario: str, changes: Sequence[Mapping[str, object]]) -> list[Outcome]:
    found = read_scenario(scenario)
    return run_cases([found.case(settings_of(each, "set")) for each in changes])


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|")


def throttle_gains() -> None:
    runs = outcomes("chillers-never-return", [c | {"duration": "2 h"} for c in TRIGGERS.values()])
    times = [[limit.crossed_s for limit in o.limits] + [o.metrics["first_trip_s"]] for o in runs]
    for label, outcome, found in zip(TRIGGERS, runs, times, strict=True):
        first = outcome.metrics["first_throttle_s"]
        cells = [
            "never" if t is None else f"{t - 60:,.0f} s" + f" (+{t - base:,.0f})" * (t != base)
            for t, base in zip(found, times[0], strict=True)
            if base is not None
        ]
        row(label, "" if first is None else f"{first - 60:.0f} s", *cells)


def sensitivities() -> None:
    changes = [{}, *({key: v} for key, values in SENSITIVITIES.items() for v in values)]
    for change, o, lost in zip(
        changes,
        outcomes("outage", changes),
        outcomes("chillers-never-return", changes),
        strict=True,
    ):
        label = ", ".join(f"`{key}` {value}" for key, value in change.items()) or "As bundled"
        result = "throttles" if o.metrics["first_throttle_s"] else "full power"
        figures = (f"{o.metrics[name]:.1f}" for name in ("peak_cold_aisle_c", "peak_gpu_c"))
        lasts = span((lost.metrics["first_limit_s"] or 0) - 60)
        row(label, result if o.passed else "**fails**", *figures, lasts)


def loss_of_flow() -> None:
    stop = {"duration": "6 min", "events": [{"do": "fail", "target": "A011.cdu"}]}
    masses = ("50 kJ/K", "150 kJ/K", "450 kJ/K")
    runs = outcomes("outage", [stop | {"racks.thermal_mass": m, "step": "0.25 s"} for m in masses])
    for mass, outcome in zip(masses, runs, strict=True):
        times = (outcome.metrics[name] for name in ("first_limit_s", "first_trip_s"))
        row(mass, *(f"{time:.0f} s" for time in times))


def loss_of_fans() -> None:
    storage = {"racks.model": "storage", "network.power": "0 kW", THROTTLE + "enabled": False}
    bare = {"air.server_mass_per_rack": "0 J/K", "air.thermal_mass_per_rack": "0 J/K"}
    for label, metal in (("The defaults", {}), ("No metal", bare)):
        for power in ("5 kW", "10 kW"):
            site = twin.load_site("row", set=storage | metal | {"racks.power": power})
            simulation = twin.Simulation(site)
            simulation.inject({"do": "fail", "target": "*.aisle"})
            temps = [simulation.read("A01.aisle.cold_temp")]
            while temps[-1] < 54.99:
                simulation.step(1)
                temps.append(simulation.read("A01.aisle.cold_temp"))
            rises = (f"{temps[t] - temps[0]:.0f} K" if t < len(temps) else "" for t in (60, 300))
            row(label, power, *rises, span(len(temps) - 1))


def weather_and_load(data: Path) -> None:
    weather = {"weather.file": str(data / "weather/dallas-fort-worth.epw")}
    trace = {"do": "load", "file": str(data / "frontier/cdu-heat.csv"), "start": "peak"}
    events = [{"at": "60 s", "do": "utility_outage", "for": "20 min"}, trace | {"column": "*"}]
    changes = [weather | {"events": events}, weather, weather | {"weather.start": "50-year"}]
    for change in changes:
        print(twin.run("outage", set=change).verdict, end="\n\n")


if __name__ == "__main__":
    for table in (throttle_gains, sensitivities, loss_of_flow, loss_of_fans):
        print(f"\n{table.__name__}")
        table()
    if sys.argv[1:]:
        print("\nweather_and_load")
        weather_and_load(Path(sys.argv[1]).resolve())
