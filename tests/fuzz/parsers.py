"""Feed one parser damaged files, under a cap on memory and on each file's time.

    python -m tests.fuzz.parsers PARSER FIRST_SEED COUNT FOLDER

A file must be read, or refused with an InputError. One of each other outcome is printed, and kept
in the folder.
"""

import contextlib
import io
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
from tests.fuzz.mutations import mutated, mutated_workbook
from tests.scenarios.readers.test_shapes import SHAPES, TEMP, TIMES
from tests.twin.test_trend_commands import EDE
from tests.weather_files import write_epw
from twin.api.running import load_site
from twin.cli import options, point_maps, trends
from twin.cli.check import _check_map, _check_model

MOST_BYTES, MOST_SECONDS = 3 * 2**30, 15
DOCS = Path(__file__).parents[2] / "docs"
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


def examples(*pages):
    texts = [(DOCS / page).read_text(encoding="utf-8") for page in pages]
    return [each for text in texts for each in re.findall(r"```yaml\n(.*?)```", text, re.DOTALL)]


def small(text):
    return re.sub(r"(site|extends): (hall|campus)", r"\1: row", text)


def sites():
    every_key = schema.commented_site(load_site("row"))
    every_key = re.sub(r"(?m)^ *##.*\n|^#.*\n", "", every_key)
    sections = re.sub(r"(?m)^( +)# ", r"\1", every_key).split("\n\n")
    found = [path.read_text() for name, path in library.bundled("site").items() if name != "campus"]
    found += [each for each in examples("sites.md", "scenarios.md") if "events" not in each]
    return [*map(small, found), *(f"extends: row\n{each}\n" for each in sections[1:])]


def scenarios():
    found = [path.read_text() for path in library.bundled("scenario").values()]
    shown = examples("scenarios.md", "leaks.md")
    found += [each for each in shown if "events" in each and "file:" not in each]
    return [small(each) for each in found]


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
}


class TooSlow(BaseException):
    pass


def _too_slow(*_):
    raise TooSlow


def fuzz(parser, seeds):
    """Gives how many files were read, and a report of each kind of fault."""
    suffix, make, use = PARSERS[parser]
    sound, faults, read = make(), {}, 0
    for seed in seeds:
        rng, path = random.Random(seed), Path(f"{parser}-{seed}{suffix}")
        one = rng.choice(sound)
        path.write_bytes(
            mutated_workbook(one, rng) if suffix == ".xlsx" else mutated(one, rng, sound)
        )
        signal.setitimer(signal.ITIMER_PROF, MOST_SECONDS)
        try:
            with contextlib.redirect_stdout(io.StringIO()), contextlib.suppress(typer.Exit):
                use(path, rng)
            read += 1
        except InputError as error:
            assert error.fix or "\n" in error.cause, (path, error)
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
        read, faults = fuzz(name, range(int(first), int(first) + int(count)))
        print(f"{name}: {read} of {count} were read", *faults, sep="\n", flush=True)
        failed |= bool(faults)
    sys.exit(failed)
