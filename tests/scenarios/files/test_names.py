"""A site's own names for its equipment."""

from pathlib import Path

import pytest

import twin

SITE = (
    "format: 1\nextends: row\nnames: {A013: R1-C3, A.chiller01: CH-1, A.chiller09: CH-9, A0112: 12}"
)


def test_they_merge_and_are_kept_with_a_run(cli):
    Path("site.yaml").write_text(SITE)
    flags = ("--set", "duration=1 s", "--set", "names.A.tank01=TES 1", "--set", "events=[]")
    cli("run", "outage", "--site", "site.yaml", *flags, "--out", "run")
    named = {"A013.rack": "R1-C3", "A.chiller01": "CH-1", "A.tank01": "TES 1"}
    assert twin.load_site("run/site.yaml").names == named
    assert twin.load_site("site.yaml", set={"chillers.count": 9}).names["A.chiller09"] == "CH-9"


@pytest.mark.parametrize(
    ("names", "said"),
    [
        ("{A.chiler01: CH-1}", 'Did you mean "A.chiller01"'),
        ("{A.chiller1: CH-1}", 'Did you mean "A.chiller01"'),
        ("{A01: Row 1}", "is not a rack's label"),
        ("{A013: [a, b]}", "names: A013"),
        ("{A013: }", "names: A013"),
        (f"{{A013: {'x' * 41}}}", "up to 40 characters"),
        ("[CH-1]", "names"),
    ],
)
def test_bad_ones(cli, names, said):
    Path("site.yaml").write_text(f"format: 1\nextends: row\nnames: {names}")
    done = cli("check", "site.yaml")
    assert done.code == 2 and done.err.startswith("site.yaml, line 3") and said in done.err
