"""Feed one parser damaged files, under a cap on memory and on each file's time.

    python -m tests.fuzz.parsers PARSER FIRST_SEED COUNT FOLDER

A file must be read, or refused with an InputError that names it and gives a fix. One of each other
outcome is printed, and kept in the folder.
"""

import contextlib
import io
import json
import os
import random
import re
import resource
import signal
import sys
import traceback
import warnings
from pathlib import Path

import openpyxl
import typer

from plant.base.errors import InputError
from scenarios import schema
from scenarios.files import library
from scenarios.readers.options import TrendOptions
from tests.fuzz.mutations import expression, mutated, mutated_workbook, rewired
from tests.scenarios.readers.test_chillers import rs0001
from tests.scenarios.readers.test_shapes import SHAPES, TEMP, TIMES
from tests.twin.test_trend_commands import EDE
from tests.weather_files import write_epw
from twin.api.running import load_site
from twin.cli import options, point_maps, trends
from twin.cli.check import _check_map, _check_model
from twin.wire.rack_ids import read_rack_ids

MOST_BYTES, MOST_SECONDS = 3 * 2**30, 15
DOCS = Path(__file__).parents[2] / "docs"
EXAMPLES = DOCS.parent / "examples"
MAP = """\
point,source,unit,role,type,word_order,scale,offset,invalid,states,invert,min,max,poll,format
A.primary.dp,"bacnet://192.0.2.1:47808/7/analog-input,3?network=2&mac=0c",psi,,,,,,,,,0,90,cov,1
A.it.power,modbus://192.0.2.2:502/1/input/30,kW,drive,int32,low_first,0.1,2,-32768; 9,,,,,5 s,1
A.pump01.running,modbus://serial/1/holding/3?port=COM1&baud=9600&bit=3,,,,,,,,1=0; 2=1,yes,,,,
A011.rack.power,"prometheus://192.0.2.3:9090?query=sum(watts{rack='a'})",W,,,,,,,,,,,,
A011.rack.power_cap,modbus://192.0.2.2/1/holding/2,%,command,float32,,,,,,,30,100,,
A.primary.supply_temp,(trend:Temp + trend:'Flow') / 2 * -1.5,degF,compare,,,,,,,,,,
"""
TRACES = (
    "time,power1 [kW],power2 [kW]\n0,5,6\n60,7,8\n120,1,2\n",
    "timestamp, index, power.draw [W]\n"
    + "".join(f"2025/07/21 12:00:0{s}.120, {gpu}, 6{s}1.5 W\n" for s in range(4) for gpu in (0, 1)),
)
PLANT = """\
weather: {dry_bulb: 30 degC, wet_bulb: 22 degC}
plant:
  loops:
    chw: {supply_temp: 16 degC, volume: 12 m3}
    tcs: {supply_temp: 30 degC, glycol: 25%}
  equipment:
    P-#:
      {kind: pump, count: 2, from: chw.return, to: chw.pumped, feed: UPS-#,
       curve: [{flow: 0 L/s, head: 450 kPa}, {flow: 40 L/s, head: 380 kPa, efficiency: 74%}]}
    CH-#: {kind: chiller, count: 2, capacity: 900 kW, from: chw.pumped, to: chw.cold, feed: MSB-#}
    TES: {kind: tank, volume: 30 m3, from: chw.cold, to: chw.supply}
    CRAH:
      {kind: crah, capacity: 200 kW, approach: 7 K, serves: DH, feed: STS,
       from: chw.supply, to: chw.return}
    CDU: {kind: cdu, capacity: 600 kW, primary: chw, secondary: tcs, feed: [UPS-1, UPS-2]}
    GEN-#: {kind: generator, count: 2, rating: 2500 kW, start_time: 10 s, fuel: 20 m3}
    ATS-#: {kind: transfer_switch, count: 2, feed: utility, standby: GEN-#}
    MSB-#: {kind: switchboard, count: 2, feed: ATS-#, rating: 3000 kW, loss: 0.5%}
    UPS-#: {kind: ups, count: 2, feed: MSB-#, rating: 1500 kW, runtime: 5 min, loss: 3%}
    TIE: {kind: tie, between: [MSB-1, MSB-2], close_delay: 5 s}
    STS: {kind: transfer_switch, feed: UPS-1, standby: UPS-2}
  halls:
    DH:
      feed: [UPS-1, UPS-2]
      cooling_feed: STS
      rows:
        L#: {count: 2, racks: {count: 2, model: gb200}, water: chw}
        M: {racks: [{count: 2, model: gb200}, {count: 1, model: storage}], coolant: tcs}
"""
CATALOGUE = """\
Selection for the hall;;;;
;Ambient 95 °F;;Ambient 115 °F;
LWT (°F);Capacity (tons);EER;Capacity (tons);EER
44;150,5;10,1;128;7,4
60;190;12,2;-;-
"""
POINTS = """\
Point Name,Description,Units,BACnet Object Type,Index,Device ID
CHWS Temp,Chilled water supply,degreesFahrenheit,analogInput,1,1200
CH-2.S,,,binaryInput,2,1200
IT kW,,48,0,3,1201
"""


def examples(*pages):
    texts = [(DOCS / page).read_text(encoding="utf-8") for page in pages]
    return [each for text in texts for each in re.findall(r"```yaml\n(.*?)```", text, re.DOTALL)]


def small(text):
    return re.sub(r"(site|extends): (hall|campus)", r"\1: row", text)


def sites():
    every_key = schema.commented_site(load_site("row"))
    every_key = re.sub(r"(?m)^ *##.*\n|^#.*\n", "", every_key)
    sections = re.sub(r"(?m)^( +)# ", r"\1", every_key).split("\n\n")
    found = [library.bundled("site")[name].read_text() for name in ("row", "hall", "pod")]
    found += [each for each in examples("sites.md", "scenarios.md") if "events" not in each]
    return [*map(small, found), *(f"extends: row\n{each}\n" for each in sections[1:])]


def scenarios():
    found = [path.read_text() for path in library.bundled("scenario").values()]
    shown = examples("scenarios.md", "leaks.md")
    found += [each for each in shown if "events" in each and "file:" not in each]
    return [small(each) for each in found]


def plants():
    found = [library.bundled("site")[name].read_text() for name in ("central", "colo", "two-loops")]
    found = [re.sub(r"(?m)^ *#.*\n", "", each) for each in found]
    return [*found, *(each for each in examples("plant.md") if "plant:" in each), *[PLANT] * 8]


def sequences():
    found = [(EXAMPLES / "own-controller/small-tanks-sequence.yaml").read_text()]
    found += [each for each in examples("controllers.md") if "sequences:" in each]
    found = [each[each.index("\nsequences:") :] for each in map("\n{}".format, found)]
    return [f"extends: row{each}" for each in found]


def workbook():
    book = openpyxl.Workbook()
    book.active.append(["Time", "Temp (°F)", "Mode"])
    for time, temp in zip(TIMES, TEMP, strict=True):
        book.active.append([time.replace(tzinfo=None), temp, "On"])
    book.save(out := io.BytesIO())
    return [out.getvalue()]


def check(path, *settings):
    _check_model(str(path), options.layers(list(settings)), "si", False)


def read_log(path, rng):
    zone = rng.choice((None, "UTC", "America/Chicago"))
    reading = TrendOptions(zone, month_first=rng.random() < 0.5)
    trends.trends.__wrapped__([path], Path("tidy.csv"), reading=reading)


def read_map(path, _):
    _check_map(path, load_site("row"), [], TrendOptions(), "si")


def read_ede(path, _):
    Path("map.csv").unlink(missing_ok=True)
    point_maps.draft_map.__wrapped__("row", [path], address="192.0.2.1", reading=TrendOptions())


def read_weather(path, rng):
    start = rng.choice(("hottest", "50-year", "0.4%"))
    check("row", f"weather.file={path}", f"weather.start={start}")


def read_chiller(path, rng):
    one = rng.choice((*["Screw"] * 6, "Centrifugal", "Variable"))  # the last two are slow to read
    name = [f"chillers.performance.name={one}"]
    check("row", f"chillers.performance.file={path}", *name * (path.suffix == ".idf"))


def read_racks(path, _):
    read_rack_ids(path, ["A011", "A012", "A013"])


def chillers(name):
    return (EXAMPLES / "chillers" / name).read_text(encoding="utf-8")


def read_trace(path, _):
    event = f"{{do: load, target: 'A*', file: {path}, column: 'power*'}}"
    Path("traced.yaml").write_text(f"site: row\nduration: 1 min\nevents: [{event}]\n")
    check("traced.yaml")


# The file's suffix, sound examples of it, and what a user does with one.
PARSERS = {
    "site": (".yaml", sites, lambda path, _: check(path)),
    "scenario": (".yaml", scenarios, lambda path, _: check(path)),
    "trend": (".csv", lambda: [shape[0] for shape in SHAPES.values()], read_log),
    "workbook": (".xlsx", workbook, read_log),
    "map": (".csv", lambda: [MAP], read_map),
    "ede": (".csv", lambda: [EDE], read_ede),
    "epw": (".epw", lambda: [write_epw(Path("sound.epw")).read_text()], read_weather),
    "trace": (".csv", lambda: TRACES, read_trace),
    "plant": (".yaml", plants, lambda path, _: check(path)),
    "sequence": (".yaml", sequences, lambda path, _: check(path)),
    "selection": (".csv", lambda: [chillers("selection.csv"), CATALOGUE], read_chiller),
    "idf": (".idf", lambda: [re.sub(" *!.*", "", chillers("invented.idf"))], read_chiller),
    "a205": (".json", lambda: [json.dumps(rs0001(), indent=0)], read_chiller),
    "points": (".csv", lambda: [POINTS], read_ede),
    "racks": (".csv", lambda: ["rack,id\nA011,pod1-r05\nA012,pod1-r06\n"], read_racks),
}
SLOW = "plant", "idf", "points"  # each gets half as many files


class TooSlow(BaseException):
    pass


def _too_slow(*_):
    raise TooSlow


def damaged(parser, one, rng, sound):
    if parser == "workbook":
        return mutated_workbook(one, rng)
    if parser == "plant" and rng.random() < 0.7:
        return rewired(one, rng)
    if parser == "sequence" and rng.random() < 0.5:
        slots = re.finditer(r"(?:when|until|measure|setpoint|min): (.*)", one)
        start, end = rng.choice(list(slots)).span(1)
        new = expression(rng) + " > 50%" * (one[:start].endswith(("when: ", "until: ")))
        return f'{one[:start]}"{new}"{one[end:]}'.encode()
    return mutated(one, rng, sound)


def fuzz(parser, seeds):
    """Gives how many files were read, and a report of each kind of fault."""
    suffix, make, use = PARSERS[parser]
    sound, faults, read = make(), {}, 0
    for seed in seeds:
        rng, path = random.Random(seed), Path(f"{parser}-{seed}{suffix}")
        one = rng.choice(sound)
        path.write_bytes(damaged(parser, one, rng, sound))
        signal.setitimer(signal.ITIMER_PROF, MOST_SECONDS)
        try:
            with contextlib.redirect_stdout(io.StringIO()), contextlib.suppress(typer.Exit):
                use(path, rng)
            read += 1
        except InputError as error:
            if not (
                re.search(f"{path.name}|^--set", str(error)) and (error.fix or "\n" in error.cause)
            ):
                kind = re.sub(r"\d", "", error.cause)[:30]
                if kind not in faults:
                    faults[kind] = f"{path}: no file or no fix: {str(error)[:300]!a}"
                    continue
        except (Exception, TooSlow) as error:
            frames = traceback.extract_tb(error.__traceback__)
            ours = [f for f in frames if not re.search(r"lib.python|tests.fuzz", f.filename)]
            kind = f"{type(error).__name__} at {ours[-1].filename}:{ours[-1].lineno}"
            if kind not in faults:
                faults[kind] = f"{path}: {kind}: {str(error)[:200]!a}"
                continue
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
        path.unlink()
    return read, list(faults.values())


if __name__ == "__main__":
    names, first, count, folder = sys.argv[1:]
    os.chdir(folder)
    resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
    signal.signal(signal.SIGPROF, _too_slow)
    warnings.simplefilter("error", RuntimeWarning)
    failed = False
    for name in PARSERS if names == "all" else names.split(","):
        seeds = range(int(first), int(first) + int(count) // (2 if name in SLOW else 1))
        read, faults = fuzz(name, seeds)
        print(f"{name}: {read} of {len(seeds)} were read", *faults, sep="\n", flush=True)
        failed |= bool(faults)
    sys.exit(failed)
