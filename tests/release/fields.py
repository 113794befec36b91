"""The fields of what is written or answered, without the values, which a correction may change."""

import csv
import json
import re

# What a plant answers, and what a shadow does. The samples' rack A011 has leaked.
_BOTH = ("/health", "/api/site", "/api/points?match=A011.rack.power", "/api/points/A.it.power")
_BOTH += ("/api/history?match=A.it.power", "/api/alarms", "/api/log", "/api/clock", "/metrics")
PLANT = (*_BOTH, "/api/events", "/api/scenarios", "/api/controllers", "/api/audit")
SHADOW = (*_BOTH, "/api/findings", "/api/advice", "/api/coverage")
# What an operator's work shows in, on both.
SHIFT = ("/api/site", "/api/session", "/api/alarms", "/api/shelves", "/api/audit", "/api/log")


def _paths(value, above):
    """A key with a dot is the name of a point or of a site's key, and so is a value."""
    yield above
    if isinstance(value, dict):
        for name, each in value.items():
            yield from _paths(each, f"{above}.{'*' if '.' in name else name}")
    elif isinstance(value, list):
        for each in value:
            yield from _paths(each, above)


def of_files(folder):
    """Of the tables and JSON files at the top of a folder of results."""
    found = set()
    for path in folder.glob("*.json"):
        found.update(_paths(json.loads(path.read_text("utf-8")), f"{path.name} "))
    for path in folder.glob("*.csv"):
        with path.open(encoding="utf-8") as file:
            found.update(f"{path.name} {column}" for column in next(csv.reader(file)))
    return found


def of_answers(server, routes):
    found = set()
    for route in routes:
        answer = server.http.get(route).raise_for_status()
        if route != "/metrics":
            found.update(_paths(answer.json(), f"{route} "))
            continue
        for name, labels in re.findall(r"(?m)^(ridethrough_\w+)(\{.*\})?", answer.text):
            found.update(
                f"{name} {label}".strip() for label in ["", *re.findall(r'(\w+)="', labels)]
            )
    return found
