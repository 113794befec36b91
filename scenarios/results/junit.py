"""Results as JUnit XML, so that a change of design can be tested like code."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from scenarios.files.output import OutputFile
from scenarios.results.run import Run
from scenarios.results.verdict import step_words, verdict_of

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Graded:
    """One scenario as a test. `fault` is why it is not a success, or empty."""

    scenario: str
    site: str
    lines: tuple[str, ...]
    fault: str
    steps: tuple[Graded, ...] = ()
    """Each step of its test is a test too."""
    skipped: bool = False
    """A step that did not pass, in a scenario that is not expected to."""


def grade(run: Run, as_expected: bool) -> Graded:
    """Judge a run by whether it passed or, if asked, by any outcome that its scenario `expects`."""
    case, verdict = run.outcome.case, verdict_of(run)
    fault = "" if run.outcome.passed else verdict.headline
    if as_expected and case.run.expects != "anything":
        wrong = f"It expects {case.run.expects}, and got {verdict.kind}: {verdict.headline}"
        fault = wrong * (verdict.kind != case.run.expects)
    steps = []
    for step in run.outcome.final.steps:
        name, words, held = f"{case.name}: {step.name}", step_words(step), step.result == "held"
        wrong = words if fault and not held else ""
        steps.append(Graded(name, case.site.name, (words,), wrong, skipped=not (held or wrong)))
    return Graded(case.name, case.site.name, tuple(verdict.lines()), fault, tuple(steps))


def junit_file(path: Path) -> OutputFile:
    """Where JUnit results are to go."""
    return OutputFile(path, "junit", rb'(?s).*<testsuite name="ridethrough"')


def write_junit(tests: Sequence[Graded], path: Path) -> None:
    """Write results as JUnit XML, in which an undecided run is a failure."""
    tests = [each for test in tests for each in (test, *test.steps)]
    counts = {
        "tests": len(tests),
        "failures": sum(bool(test.fault) for test in tests),
        "errors": 0,
        "skipped": sum(test.skipped for test in tests),
    }
    root = ElementTree.Element("testsuites")
    attributes = {"name": "ridethrough"} | {name: str(number) for name, number in counts.items()}
    suite = ElementTree.SubElement(root, "testsuite", attributes)
    for test in tests:
        case = ElementTree.SubElement(suite, "testcase", classname=test.site, name=test.scenario)
        if test.fault:
            ElementTree.SubElement(case, "failure", message=test.fault).text = "\n".join(test.lines)
        if test.skipped:
            ElementTree.SubElement(case, "skipped", message=test.lines[0])
        ElementTree.SubElement(case, "system-out").text = "\n".join(test.lines)
    ElementTree.indent(root)
    text = _NOT_XML.sub("?", ElementTree.tostring(root, "unicode"))
    with junit_file(path).writing() as staged:
        staged.write_text(f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n', encoding="utf-8")
