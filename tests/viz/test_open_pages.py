"""One page stays open while the plant changes under it, and must agree with the API throughout."""

import re

import pytest
from playwright.sync_api import expect

from tests.twin.served import serve, wait_for
from tests.twin.shadow.shadowed import USUAL, run, shadow, write_map
from tests.viz.browser import browser, visit  # noqa: F401
from tests.viz.test_console import NO_WEBGL, press, sign

# Each label that a line crosses, that leaves its block or the page, or that meets another.
CLASHES = """() => [...document.querySelectorAll(".sheet")].flatMap((sheet) => {
  const all = (css) => [...sheet.querySelectorAll(css)].map((each) => [each, each.getBBox()]);
  const meet = (a, b, x, y) =>
    a.x < b.x + b.width + x && b.x < a.x + a.width + x &&
    a.y < b.y + b.height + y && b.y < a.y + a.height + y;
  const inside = (a, b) => b.x <= a.x && a.x + a.width <= b.x + b.width &&
    b.y <= a.y && a.y + a.height <= b.y + b.height;
  const [lines, blocks] = [all(".pipe > path, .wire path, .switch path"), all(".block")];
  const labels = all("text").filter(([each]) => each.textContent);
  return labels.filter(([label, box]) =>
    lines.some(([, line]) => meet(box, line, 2, 2)) ||
    !blocks.some(([, block]) => inside(box, block)) ||
    labels.some(([other, its]) => other !== label && meet(box, its, 0, -3))
  ).map(([label]) => label.textContent);
})"""
SPILLING = "all => all.filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.className)"
SCREENS = ((1920, 1080), (1280, 720), (768, 1024), (390, 844))


def agree(page, server):
    """The alarm list, the banner, the title and the drawings say what the API does."""

    def differences():
        alarms = server.get("/api/alarms")
        kinds = {(a["point"].rpartition(".")[2], a["message"], a["active"]) for a in alarms}
        listed = page.locator(".alarms .alarm strong").all_inner_texts()
        found = [f"{len(listed)} lines"] * (len(listed) != len(kinds))
        # A page puts the equipment's noun in place of a message's "It".
        tails = {m: re.sub(r"^(Its?|Under|Isolated) ", "", m) for _, m, _ in kinds}
        found += [m for m, tail in tails.items() if not any(w.endswith(tail) for w in listed)]
        active = tuple(tails[m] for _, m, is_active in kinds if is_active)
        said = page.locator(".banner strong").first.inner_text()
        if not said.endswith(active or "No active alarms") or (active and said not in page.title()):
            found.append(said)
        drawn = page.eval_on_selector_all(
            ".unit[data-equipment] .symbol",
            "all => all.map(e => [e.parentNode.dataset.equipment, e.dataset.state])",
        )
        points = server.get("/api/points", match="*.running")
        for unit, state in drawn:
            runs = points.get(f"{unit}.running", {}).get("value")
            found += [unit] * (runs is not None and (state == "on") != bool(runs))
        return found

    try:
        wait_for(lambda: not differences(), 20)
    except AssertionError:
        assert not differences()


def test_through_a_partial_repair_and_a_change_of_holder(visit):  # noqa: F811
    with serve("colo") as plant:
        page = visit(plant.url + "/?inspect=CH-2")
        inspector, log = page.locator(".inspector"), page.locator("#panel-log")
        expect(page.locator(".figure", has_text="Supply water")).to_contain_text("14.0")

        # Two pumps fail for a while, and a third for good. Only the cleared line is acknowledged.
        plant.inject(do="fail", target="CWP-[12]")
        plant.step(20)
        agree(page, plant)
        plant.inject(do="repair", target="CWP-1")
        plant.step(20)
        agree(page, plant)
        cleared = page.locator(".alarms li", has_text="cleared").filter(has_text="CWP-1")
        press(cleared, "Acknowledge: It has stopped")
        sign(page)
        expect(cleared).to_have_count(0)
        waiting = [a["equipment"] for a in plant.get("/api/alarms") if not a["acknowledged"]]
        assert "CWP-2" in waiting
        expect(log).to_contain_text("Pump CWP-1: alarm acknowledged")

        # The holder of a command changes, here and elsewhere.
        press(page, "Command CH-2.enable")
        holder = page.locator(".command [role=status]")
        expect(holder).to_contain_text("by the staging controller")
        plant.ask("PUT", "/api/points/CH-2.enable", {"value": 0})
        expect(holder).to_have_text("Held at no by an operator.")
        expect(page.locator("[data-held]")).to_have_attribute("data-point", "CH-2.enable")
        expect(page.locator(".overrides")).to_contain_text("Held by hand: 1 point")
        plant.step(5)
        expect(inspector).to_contain_text("taken by handSet to 0, over http")
        expect(inspector).to_contain_text("stoppedIt is no longer enabled")
        agree(page, plant)
        plant.ask("DELETE", "/api/points/CH-2.enable")
        expect(holder).to_contain_text("by the staging controller")
        expect(page.locator(".overrides")).to_be_hidden()
        plant.ask("PUT", "/api/controllers/staging", {"enabled": False})
        expect(holder).to_contain_text("by default")
        expect(log).to_contain_text("Staging controller: switched off")

        # A unit's history has the rows that name another first, and a repair mends its sensors.
        plant.inject(do="sensor_fault", target="CH-?.leaving_temp", kind="dead")
        leaving = page.locator('[data-point="CH-2.leaving_temp"] output')
        expect(leaving).to_have_text("no reading")
        expect(inspector).to_contain_text("3 chillers: alarm raised")
        press(page, "Repair and reset")
        sign(page)
        expect(leaving).to_contain_text("°C")
        assert plant.read("CH-1.leaving_temp") is None
        agree(page, plant)

        page.get_by_role("button", name="Utility outage").dblclick()
        expect(page.locator('[data-net="power"]')).to_have_attribute("data-state", "off")
        assert [e["event"]["do"] for e in plant.get("/api/events")].count("utility_outage") == 1
        plant.step(5)
        for net, state in {"ATS": "off", "MSB": "off", "UPS-M": "on"}.items():
            expect(page.locator(f'[data-net="{net}"]')).to_have_attribute("data-state", state)
        plant.step(30)
        expect(page.locator('[data-net="MSB"]')).to_have_attribute("data-state", "on")
        agree(page, plant)
        assert page.evaluate(CLASHES) == []

        wanted = {"chwp2": "CHWP-2", "chw supply temp": "chw.supply_temp"}
        for typed, found in (wanted | {"L011 alarm leak": "L011.rack.alarm_leak"}).items():
            page.get_by_role("combobox", name="Find equipment").fill(typed)
            expect(page.locator("#hit-0 code")).to_have_text(found)
        page.close()


@pytest.mark.long
def test_the_log_goes_back_and_alarms_lead_to_the_worst(visit):  # noqa: F811
    with serve("row", "--set", "layout.rows=3", "--set", "racks.power=40 kW") as plant:
        plant.inject(do="fail", target="A01?.cdu", **{"for": "1 s"})
        plant.step(2)
        for number in range(560):
            plant.ask("PUT", "/api/points/A.primary.dp_setpoint", {"value": 120 + number / 100})
        page = visit(plant.url + "/?inspect=A015.rack")
        expect(page.locator(".inspector .log")).to_contain_text("8 CDUs failed")
        page.get_by_role("tab", name="Log").click()
        for _ in range(3):
            press(page, "Show earlier lines")
        expect(page.locator("#panel-log")).to_contain_text("8 CDUs failed")

        # Another rack opens at its top, however far the last was scrolled.
        page.get_by_role("tab", name="Inspector").click()
        page.locator("#panel-inspector").evaluate("panel => panel.scrollTo(0, 9999)")
        page.locator('.cell[data-equipment="A031.rack"]').click()
        expect(page.locator(".inspector h2")).to_have_text("Rack A031")
        expect(page.locator(".inspector h2")).to_be_in_viewport(ratio=1)

        # Its racks are switched off twice, and are never counted as more than there are.
        for target in ("A03[1-6].rack", "A03?.rack"):
            plant.inject(do="fail", target=target, **{"for": "2 s"})
            plant.step(5)
        plant.inject(do="reset", target="A03?")
        plant.step(5)
        expect(page.locator(".inspector .chips")).to_contain_text("Booting until 0:")
        logged = page.locator("#panel-log").text_content()
        assert max(map(int, re.findall(r"(?<![\d:])(?:\d:\d\d:\d\d)?(\d+) racks", logged))) == 8

        page.get_by_role("tab", name="Drills").click()
        press(page, "US")
        expect(page.get_by_label("Rate")).to_have_value("0.5 gpm")
        expect(page.locator(".controllers")).to_contain_text("CDU temperature")

        for row in ("A03", "A0[12]"):
            plant.inject(do="fail", target=f"{row}.aisle")
            plant.step(5)
        plant.inject(do="load", target="A02?", value="100%")
        plant.inject(do="load", target="A0[13]?", value="50%")
        wait_for(
            lambda: plant.step(60) and all(plant.read(f"A0{n}.aisle.alarm_hot") for n in "123")
        )
        temps = plant.get("/api/points", match="*.aisle.cold_temp")
        worst = max(temps, key=lambda name: temps[name]["value"])
        agree(page, plant)
        page.locator(".alarm", has_text="cold aisle is over").click()
        expect(page.locator(".inspector header code")).to_have_text(worst.rpartition(".")[0])
        page.close()


@pytest.mark.long
def test_a_shadow_through_a_repair_lost_devices_and_a_restart(tmp_path, visit):  # noqa: F811
    mapped = [*USUAL, "*.rack.outlet_temp", "*.rack.flow", "*.cdu.supply_temp"]
    with serve("row", "--step", "5s", modbus=0) as building, serve("row", modbus=0) as second:
        port, point_map = building.ports["modbus"], tmp_path / "map.csv"
        rows = write_map(point_map, building, match=mapped, protocol="modbus").read_text()
        # The weather comes from another device.
        other = str(second.ports["modbus"])
        lines = [r.replace(str(port), other) if "weather" in r else r for r in rows.splitlines()]
        point_map.write_text("\n".join(lines))
        with shadow("row", point_map) as follower:
            run(building, follower, 5)
            page = visit(follower.url, before=NO_WEBGL, allow="WebGL")
            listed = page.locator(".findings li:not(.none)")

            def findings(number):
                wait_for(
                    lambda: (
                        run(building, follower, 60, 30)
                        or number == len(follower.get("/api/findings"))
                    ),
                    300,
                )
                expect(listed).to_have_count(number)
                agree(page, follower)

            for rack in ("A013", "A016"):
                point = f"{rack}.rack.inlet_temp"
                building.inject(do="sensor_fault", target=point, kind="offset", value="3 K")
            findings(2)
            expect(page.locator(".cell[data-severity]")).to_have_count(2)
            building.inject(do="repair", target="A013.rack")
            findings(1)
            for part in (".banner .state", ".alarms li[data-active]", ".findings ul"):
                expect(page.locator(part)).not_to_contain_text("A013")
            listed.locator(".link").click()
            pressed = page.locator("[data-point][aria-pressed=true]")
            expect(pressed).to_have_attribute(
                "data-point", follower.get("/api/findings")[0]["point"]
            )

            parts = "html, .forecast, .top, [role=tablist]"
            for width, height in SCREENS:
                page.set_viewport_size({"width": width, "height": height})
                expect(page.locator(".forecast table")).to_be_in_viewport(ratio=1)
                assert page.eval_on_selector_all(parts, SPILLING) == [], width
            page.set_viewport_size({"width": 1440, "height": 900})

            second.process.kill()
            wait_for(lambda: follower.read("site.field.alarm_device"))
            agree(page, follower)
            expect(page.locator(".alarms")).to_contain_text(other)

            building.process.kill()
            expect(page.locator(".banner")).to_contain_text("Blind")
            expect(page.locator(".alarms")).to_contain_text(str(port))
            with serve("row", "--step", "5s", modbus=port) as again:
                again.step(5)
                wait_for(lambda: follower.get("/api/clock")["time"] < 10 and again.step(5))
                wait_for(lambda: (follower.get("/api/clock")["followed"] or 0) < 20)
                again.inject(do="fail", target="A.chiller*")
                run(again, follower, 120, 20)
                expect(page.locator(".face time")).to_have_text("0:02:10")
                trend = page.locator(".trend", has_text="Reserves")
                wait_for(lambda: trend.locator("path.series-0").get_attribute("d").count("L") > 3)
                expect(trend.locator(".plot text").filter(has_text="0:00:00")).to_be_visible()
                charge = follower.read("A.tank01.charge")
                assert charge < 95
                expect(trend.locator("li b").first).to_have_text(f"{charge:.0f}%")
                page.close()


ODD = {
    "no tanks, no generators": ("tanks.count=0", "power.generators.count=0"),
    "series and towers": ("tanks.position=series", "tanks.count=7", "chillers.kind=water_cooled"),
    "long rows": ("layout.rows=3", "layout.racks_per_row=32", "racks.power=10 kW"),
}
SITES = ["row", "hall", "pod", "campus", "colo", "two-loops", "central"]


@pytest.mark.long
@pytest.mark.parametrize("site", [*SITES, *ODD, "tests/twin/wire/every_kind.yaml"])
def test_no_line_crosses_a_label_on_any_screen(site, visit):  # noqa: F811
    changes = [word for change in ODD.get(site, ()) for word in ("--set", change)]
    with serve("row" if changes else site, *changes) as server:
        page = visit(server.url, has_touch=True)
        # The site with every kind is not sized to hold its temperatures.
        calm = "above design" if site.endswith(".yaml") else "No active alarms"
        for words, units in ((calm, "SI"), ("The utility has failed", "US")):
            expect(page.locator(".banner")).to_contain_text(words)
            press(page, units)
            for card in page.locator(".cooling").all() if site in SITES else ():
                expect(card).not_to_contain_text("—")
                expect(card.locator("[data-flow=unknown]")).to_have_count(0)
            for width, height in SCREENS:
                page.set_viewport_size({"width": width, "height": height})
                page.wait_for_timeout(200)
                assert page.evaluate(CLASHES) == [], width
                parts = "html, main, .top, .banner, .figure, .card > header, [role=tabpanel]"
                parts += ", .scroll, .buildings button, .cell span"
                assert page.eval_on_selector_all(parts, SPILLING) == [], width
            server.inject(do="utility_outage")
            server.step(60)
        if site == "two-loops":
            press(page.locator(".power"), "Enlarge")
            sheet = page.locator(".power .sheet")
            assert sheet.bounding_box()["width"] == int(sheet.get_attribute("width"))
        page.close()
