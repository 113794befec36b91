import pytest

from scenarios.case import read_scenario, settings_of
from tests.weather_files import write_epw


def test_set_beats_the_scenario_which_beats_the_site(tmp_path):
    (tmp_path / "s.yaml").write_text(
        "extends: rapid-restart\nsite: row\nduration: 9 min\n"
        "set: {tanks.volume: 3 m3, tanks: {count: 4}}\nevents: [{do: load, value: 50%}]"
    )
    changes = {"tanks.volume": "5 m3", "events.1.for": "1 min", "step": "2 s"}
    case = read_scenario(tmp_path / "s.yaml").case(settings_of(changes, "--set"))
    spec = case.site.spec
    assert (spec.tanks.volume, spec.tanks.count, spec.chillers.restart_delay) == (5, 4, 64)
    assert (case.run.duration, case.run.step, spec.layout.rows) == (540, 2, 1)
    assert [(a.channel, a.end) for a in case.actions[1:]] == [
        ("utility", 120),
        ("load", float("inf")),
    ]


def test_a_weather_file_and_a_temperature_replace_each_other(tmp_path):
    write_epw(tmp_path / "year.epw", peak=41.0)
    (tmp_path / "s.yaml").write_text("extends: outage\nset: {weather.file: year.epw}")
    scenario = read_scenario(tmp_path / "s.yaml")
    for changes, first in (
        ({}, 41),
        ({"weather.start": "50-year"}, 45.2),
        ({"weather.dry_bulb": "5 degC"}, 5),
    ):
        assert scenario.case(settings_of(changes, "")).actions[0].window.dry_bulb[0] == first


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("duration: 30 d", 'line 2: duration: "30 d" is too large.\nGive a value from 1 s to 7 d.'),
        ("duration: 7 d\nstep: 0.1 s", "the limit for a site of this size is 1,000,000"),
        ("duration: 45", "has no unit"),
        ("event: []", 'Did you mean "events"?'),
        ("tanks: {count: 1}", 'put it under "set"'),
        ("site: halls", 'Did you mean "hall"?'),
        ("set: {tanks.volum: 1 m3}", "line 2: tanks.volum: there is no such key"),
        ("events: {do: fail}", "a list is needed"),
        ("events: [{do: utility_outrage}]", 'Did you mean "utility_outage"?'),
        ("events: [{at: 1 s}]", 'there is no "do"'),
        ("events: [{at: -1 s, do: utility_outage}]", 'event 2: at: "-1 s" is negative'),
        ("events: [{do: utility_outage, until: 1 s}]", "until: there is no such key"),
        ("events: [{do: utility_outage, target: B}]", "matches no building"),
        (
            "events:\n- do: fail\n  target: A.chiller25",
            'line 4: event 2: target: "A.chiller25" matches no equipment.\n'
            "This site has A.chiller01 to A.chiller24.",
        ),
        ("events: [{do: fail, target: a073}]", "case-sensitive"),
        ("events: [{do: fail, target: A07}]", 'write "A07*"'),
        ("events: [{do: fail, target: A.power}]", "use utility_outage"),
        ("events: [{do: fail}]", "target: this key is missing"),
        ("events: [{do: load, value: 80}]", 'write "80%"'),
        ("events: [{do: load, value: 80%, target: A408}]", "matches no compute rack"),
        ("events: [{do: load}]", "needs a value or a file"),
        ("events: [{do: load, file: none.csv}]", "no such file"),
        ("events: [{do: weather}]", "gives no weather"),
        ("events: [{do: write, target: A073.valve.flow, value: 1 L/s}]", "only a command"),
        ("events: [{do: write, target: A073.valve.flow_setpoint, value: 60}]", "has no unit"),
        ("events: [{do: write, target: A073.rack.power_cap, value: 60}]", 'write "60%"'),
        ("checks: [{point: '*.inlet_temps', max: 45 degC}]", "matches no point"),
        ("checks: [{point: '*.inlet_temp', max: 45}]", "has no unit"),
        ("checks: [{point: 'A011.*', max: 45 degC}]", "units differ"),
        ("checks: [{point: '*.inlet_temp'}]", "nothing to check against"),
        ("checks: [{metric: rack_tripped, max: 0}]", 'Did you mean "racks_tripped"?'),
        ("record: [nothing]", "matches no point"),
    ],
    ids=lambda text: text[:40],
)
def test_bad_scenarios_exit_2_before_anything_is_written(text, words, cli, tmp_path):
    (tmp_path / "s.yaml").write_text(f"extends: outage\n{text}\n")
    done = cli("run", "s.yaml")
    assert (done.code, done.out) == (2, "")
    assert done.err.startswith("s.yaml, line ")
    assert words in done.err
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda lines: lines[:4000], "year.epw"),
        (lambda lines: [line.replace(",40.0,20.0,", ",99.9,20.0,") for line in lines], "99.9"),
    ],
)
def test_a_damaged_weather_file_exits_2(damage, words, cli, tmp_path):
    path = write_epw(tmp_path / "year.epw")
    path.write_text("\n".join(damage(path.read_text().splitlines())))
    done = cli("run", "outage", "--set", "weather.file=year.epw")
    assert done.code == 2
    assert words in done.err
