import json

import jsonschema
import pytest
import yaml

import twin
from scenarios.files import library
from scenarios.files.document import Node
from scenarios.schema import json_schema

CONTRACT = """\
format: 1
extends: hall            # a bundled site or a path; give only what differs
buildings: [A]
layout:   {rows: 40, racks_per_row: 8}
racks:    {power: 132 kW, liquid_fraction: 0.87}
primary:  {supply_temp: 20 degC, volume: 250 m3}
chillers: {kind: air_cooled, count: 24, capacity: 2100 kW, restart_delay: 10 min}
tanks:    {count: 2, volume: 250 m3}
pumps:    {count: 4}
power:    {generator_start: 30 s}
weather:  {dry_bulb: 35 degC}
limits:   {rack_inlet: 45 degC, cold_aisle: 32 degC, gpu: 87 degC}
controllers:
  throttle: {enabled: true, start: 26 degC, full: 36 degC, floor: 30%}
  leak:     {enabled: true}
overrides:
  "A07*.rack": {power: 120 kW}
"""
BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)


def powers(site):
    return twin.Simulation(site).read("*.rack.power")


def test_the_documented_example_loads_with_its_override(tmp_path):
    (tmp_path / "site.yaml").write_text(CONTRACT)
    found = powers(tmp_path / "site.yaml")
    assert list(found[["A068.rack.power", "A071.rack.power", "A078.rack.power"]]) == [132, 120, 120]
    assert found["A402.rack.power"] == pytest.approx(132 * 0.15)


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("degC", "°C").encode("cp1252"),
        lambda text: text.encode("utf-16"),
        lambda text: f"---\n{text}...\n".replace(": ", ":\t").replace(" kW", "\u00a0kW").encode(),
        lambda text: text.replace('"A07*.rack"', "“A07*.rack”").encode(),
        lambda text: json.dumps(yaml.safe_load(text)).encode(),
        lambda text: text.replace("20 degC", "68 degF").replace("132 kW", "0.132MW").encode(),
    ],
)
def test_a_file_as_people_save_it_is_the_same_site(resave, tmp_path):
    (tmp_path / "clean.yaml").write_text(CONTRACT)
    (tmp_path / "saved.yaml").write_bytes(resave(CONTRACT))
    clean, saved = (twin.load_site(tmp_path / name) for name in ("clean.yaml", "saved.yaml"))
    assert saved.spec == clean.spec
    assert powers(saved).equals(powers(clean))


def test_later_layers_win_and_their_overrides_come_after(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/base.yaml").write_text(
        'extends: row\ntanks: {count: 3}\noverrides: {"A*": {power: 100 kW}, A012: {power: 90 kW}}'
    )
    (tmp_path / "sub/top.yaml").write_text(
        "extends: base.yaml\ntanks.volume: 1 m3\n"
        'overrides: {"A*": {flow: 2 L/s}, A013: {power: 80 kW}}'
    )
    site = twin.load_site(tmp_path / "sub/top.yaml", {"overrides.A014.rack.power": "70 kW"})
    assert (site.spec.tanks.count, site.spec.tanks.volume) == (3, 1)
    assert list(powers(site)[:5]) == [100, 90, 80, 70, 100]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "tanks: {volume: 250 kW}",
            'site.yaml, line 3: tanks.volume: "250 kW" is a power, and a volume is needed.\n'
            'Write, for example, "250 m3" or "66000 gal".',
        ),
        ("tanks:\n  count: 2\n  volume: 250", 'line 5: tanks.volume: "250" has no unit'),
        ("tanks: {volum: 250 m3}", 'tanks.volum: there is no such key.\nDid you mean "volume"?'),
        ("tank: {volume: 250 m3}", 'Did you mean "tanks"?'),
        ("restart_delay: 1 min", 'or "chillers.restart_delay"'),
        ("tanks: {volume: -5 m3}", "is negative"),
        ("tanks: {volume: 66,000 gal}", "a comma ends a value"),
        ("tanks: 2", "this is a section"),
        ("tanks: {volume: }", "has no value"),
        ("chillers: {count: 2.5}", "not a whole number"),
        ("chillers: {kind: air_cold}", 'Did you mean "air_cooled"?'),
        ("racks: {liquid_fraction: 87}", 'write "87%"'),
        ("layout: {rows: 1000000}", "from 1 to 99"),
        ("buildings: [A, A]", "given twice"),
        (
            "buildings: [A,B,C,D,E,F,G,H,I]\nlayout: {rows: 99, racks_per_row: 32}",
            "the limit is 26,624",
        ),
        ("controllers: {throttle: {start: 40 degC, full: 36 degC}}", "is not above start"),
        ("controllers: {throttle: {enabled: maybe}}", "neither true nor false"),
        ("weather: {dry_bulb: 30 degC, file: a.epw}", "both a file and a temperature"),
        ("weather: {file: nowhere.epw}", "nowhere.epw: there is no such file"),
        ('overrides: {"A99*.rack": {power: 1 kW}}', '"A99*.rack" matches no equipment'),
        ('overrides: {"A01*": {powr: 1 kW}}', 'Did you mean "power"?'),
        ('overrides: {"A01*": {power: 1 m3}}', 'A01*: power: "1 m3" is a volume'),
        ('overrides: {"A.tank01": {count: 1}}', "cannot differ"),
        ("overrides: {*.rack: {power: 1 kW}}", "needs quotes"),
        ("tanks: {count: 1}\ntanks: {volume: 1 m3}", "given twice: here and at line 3"),
        ("tanks:\n\tcount: 1", "spaces, not tabs"),
        ("tanks: {count: 1\npumps: {count: 1}", "line 3: this is not valid YAML"),
        ("tanks: !!python/object/apply:os.getcwd []", "is not allowed"),
        ("tanks: &me {count: *me}", "not defined above"),
        ("tanks: " + "[" * 5000, "20 levels"),
        (BOMB, "aliases written out"),
        ("#" * 1_100_000, "too large"),
        ("primary: {volume: 1 L}", "line 3: primary.volume: so little water"),
    ],
    ids=lambda text: text[:30],
)
def test_bad_sites_exit_2_with_the_place_the_cause_and_the_fix(text, words, cli, tmp_path):
    (tmp_path / "site.yaml").write_text(f"format: 1\nextends: row\n{text}\n")
    done = cli("check", "site.yaml")
    assert (done.code, done.out) == (2, "")
    assert done.err.removeprefix(f"{tmp_path}/").startswith("site.yaml")
    assert words in done.err
    assert done.err.count("\n") == 2


def test_a_setting_that_overrides_would_hide_is_refused(cli, tmp_path):
    (tmp_path / "site.yaml").write_text('extends: row\noverrides: {"A.tank*": {volume: 20 m3}}')
    done = cli("sweep", "outage", "--site", "site.yaml", "--vary", "tanks.volume=1,5 m3")
    assert done.code == 2
    assert "would have no effect" in done.err
    assert twin.load_site(tmp_path / "site.yaml").spec.description == ""


def test_a_cycle_a_later_format_and_a_missing_key(cli, tmp_path):
    for name, text in {
        "a": "extends: b.yaml",
        "b": "extends: a.yaml",
        "c": "format: 2",
        "d": "format: 1",
    }.items():
        (tmp_path / f"{name}.yaml").write_text(text)
    assert (
        "b.yaml, line 1: extends: this is a cycle: a.yaml extends b.yaml extends a.yaml"
        in cli("check", "a.yaml").err
    )
    assert "Upgrade ridethrough" in cli("check", "c.yaml").err
    assert "layout.rows: this key is missing" in cli("check", "d.yaml").err


@pytest.mark.parametrize("kind", ["site", "scenario"])
def test_the_schema_takes_the_bundled_files_and_catches_slips(kind):
    schema = json.loads(json.dumps(json_schema(kind)))
    jsonschema.Draft7Validator.check_schema(schema)
    texts = [path.read_text() for path in library.bundled(kind).values()]
    for text in [
        *texts,
        CONTRACT if kind == "site" else library.starter_scenario().replace("  # - ", "  - "),
    ]:
        jsonschema.validate(yaml.safe_load(text), schema)
    slips = {
        "site": ["tanks: {volum: 1 m3}", "tanks: {volume: 250}", "chillers: {count: 0}"],
        "scenario": ["durations: 1 s", "events: [{do: fial}]", "events: [{do: fail}]"],
    }
    for text in slips[kind]:
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(yaml.safe_load(text), schema)


def test_overrides_are_read_again_only_if_a_change_bears_on_them():
    site = twin.load_site("row", {"overrides.A011.valve.max_dp": "60 kPa"})
    assert site.changed([Node.of({"tanks.volume": "9 m3"}, "set")]).overrides is site.overrides
    with pytest.raises(twin.InputError, match="not above min_dp"):
        site.changed([Node.of({"valves.min_dp": "70 kPa"}, "set")])
