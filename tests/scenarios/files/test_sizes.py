"""A size that was given for another layout is never kept unseen."""

from pathlib import Path

import pytest

import twin
from scenarios.results.assumptions import assumptions, premises

OURS = """
layout: {rows: 10, racks_per_row: 8}
racks: {model: gb200}
primary: {volume: 20000 gal}
chillers: {count: 8, capacity: 500 ton}
tanks: {count: 2, volume: 60 m3}
air: {capacity: 180 kW}
power: {ups: {rating: 12500 kVA}}
"""


@pytest.fixture
def site(cli):
    Path("ours.yaml").write_text(OURS)

    def load(text, **changes):
        Path("site.yaml").write_text(text)
        return twin.load_site("site.yaml", {k.replace("__", "."): v for k, v in changes.items()})

    return load


def inherited(site):
    return dict(premises(site)).get("Inherited sizes", "")


def test_a_smaller_layout_gets_its_share_of_every_size(site):
    spec = site("extends: hall\nlayout: {rows: 4}").spec
    assert spec.primary.volume == pytest.approx(25)
    assert spec.tanks.count * spec.tanks.volume == pytest.approx(50)
    assert spec.chillers.count * spec.chillers.capacity == pytest.approx(2.4 * 2100e3)
    assert spec.power.generators.count == 4


def test_whichever_of_a_count_and_a_size_is_inherited_is_the_one_that_is_scaled(site):
    spec = site(
        "extends: hall\nlayout: {rows: 4}\ntanks: {count: 1}\nchillers: {model: carrier_30xa500}\n"
        "power: {generators: {rating: 2 MW}}"
    ).spec
    assert (spec.tanks.count, spec.tanks.volume) == (1, pytest.approx(50))
    assert (spec.chillers.count, spec.chillers.capacity) == (3, 1609e3)
    assert (spec.power.generators.count, spec.power.generators.rating) == (3, 2e6)


@pytest.mark.parametrize("own", ["", "chillers: {count: 3}"])
def test_a_count_that_is_varied_does_not_resize_the_units(site, own):
    text = f"extends: hall\nlayout: {{rows: 1}}\n{own}"
    sizes = {site(text, chillers__count=count).spec.chillers.capacity for count in (1, 2, 24)}
    assert sizes == {site(text).spec.chillers.capacity}


def test_a_larger_layout_gets_no_more_plant(site):
    larger = site("extends: hall\nlayout: {rows: 80}")
    assert (larger.spec.primary.volume, larger.spec.tanks.volume) == (250, 250)
    assert "tanks.volume 250 m3, as in hall.yaml for 320 racks" in inherited(larger)


def test_sizes_from_a_file_of_the_users_are_scaled_too(site):
    spec = site("extends: ours.yaml\nlayout: {rows: 5, racks_per_row: 4}").spec
    assert spec.primary.volume == pytest.approx(75.708 / 4, rel=1e-4)
    assert (spec.air.capacity, spec.power.ups.rating) == pytest.approx((90e3, 0.9 * 3125e3))


def test_a_plant_of_the_users_own_keeps_its_sizes_when_other_racks_are_tried_on_it(site):
    for text in (OURS, "extends: ours.yaml"):
        assert inherited(site(text)) == ""
        fewer = site(text, layout__rows=5)
        assert (fewer.spec.chillers.count, fewer.spec.tanks.volume) == (8, 60)
        assert "tanks.volume 60 m3, as in" in inherited(fewer)


def test_the_order_and_the_number_of_changes_make_no_difference(site):
    once = twin.load_site("hall", {"primary.volume": "9 m3", "layout.rows": 4})
    twice = site("extends: hall\nlayout: {rows: 20}", layout__rows=4, primary__volume="9 m3")
    assert once.spec.model_copy(update={"description": ""}) == twice.spec
    assert once.spec.primary.volume == 9


def test_check_the_verdict_and_the_report_say_what_is_inherited(site, cli):
    small = site("extends: hall\nlayout: {rows: 2}\nchillers: {count: 3, capacity: 1200 kW}")
    origin = "12.5 m3, scaled from 250 m3 in hall.yaml for 320 racks"
    lines = {line.split()[0]: line for line in cli("check", "site.yaml").out.splitlines() if line}
    assert "12.5 m³" in lines["Pipes"] and lines["Pipes"].endswith("(inherited)")
    assert "inherited" not in lines["Chillers"] and origin in lines["Inherited"]
    assert origin in twin.Simulation(small).result().verdict
    assert origin in {a.key: a.source for a in assumptions(small, "si")}["primary.volume"]
    assert "primary.volume 250 m3, as in hall.yaml;" in inherited(site("extends: hall"))


@pytest.mark.parametrize("name", ["hall", "row", "pod", "campus"])
def test_a_bundled_site_inherits_nothing(name):
    assert inherited(twin.load_site(name)) == ""
