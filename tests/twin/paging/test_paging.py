"""Pages as a webhook gets them."""

import asyncio
import time

import pytest
from typer.testing import CliRunner

from plant.base.errors import InputError
from tests.twin.paging.webhook import SECRET, webhook
from tests.twin.served import free_port, serve, started, wait_for
from tests.twin.shadow.shadowed import forecast, run, shadow, write_map
from twin.cli import app, notify
from twin.paging import notifier


def test_a_test_page_says_which_notifier_fails_and_shows_no_secret():
    with webhook() as good, webhook(401) as refusing:
        absent = f"json://127.0.0.1:{free_port()}/{SECRET}"
        urls = f"{good.url} {refusing.url}\n{absent}"
        result = CliRunner().invoke(app, ["notify"], env={"TWIN_NOTIFY": urls})
    assert result.exit_code == 1
    assert result.output.splitlines() == [
        "notifier 1 (JSON): sent.",
        "notifier 2 (JSON): not sent: it answers 401.",
        "notifier 3 (JSON): not sent: it cannot be reached, or refuses the page.",
    ]
    assert [page["title"] for page in good.pages] == ["ridethrough: a test page"]


@pytest.mark.parametrize(
    ("flags", "place"),
    [
        (([f"nothing://{SECRET}"], "10 min", None), "--notify: URL 1"),
        (([SECRET], "10 min", None), "--notify: URL 1"),
        ((None, "1 s", None), "--notify-every"),
        ((None, "10 min", f"https://twin/?token={SECRET}"), "--link"),
    ],
)
def test_a_bad_flag_is_refused_without_its_secret(flags, place):
    with pytest.raises(InputError, match=place) as error:
        notify.paging(*flags)
    assert SECRET not in str(error.value)


def test_a_notifier_that_hangs_is_given_up(monkeypatch):
    monkeypatch.setattr(notifier, "_TIMEOUT", 0.2)
    with webhook() as hook:
        hook.answering.clear()
        sending = notifier.Notifier(f"{hook.url}?rto=600", 1).send(notifier.Page("a", "b", "info"))
        assert "cannot be reached" in asyncio.run(sending)


def with_words(hook, words):
    return [page for page in hook.pages if words in page["message"]]


@pytest.mark.long
def test_a_shadow_pages_an_outage_until_it_is_acknowledged(tmp_path):
    with webhook() as hook, webhook() as dead, serve("row", bacnet=0) as building:
        dead.answering.clear()
        flags = "--notify", dead.url, "--notify", hook.url, "--notify-every", "5 s"
        point_map, data = write_map(tmp_path / "map.csv", building), tmp_path / "data"
        with shadow("row", point_map, "--data", data, *flags) as follower:
            run(building, follower, 30)
            forecast(building, follower)
            assert not hook.pages
            building.inject(do="utility_outage")
            run(building, follower, 20)
            first = wait_for(lambda: with_words(hook, "As things stand"))[0]
            print(first["title"], first["message"], sep="\n")
            assert "not validated" in first["message"]
            assert "tility" in first["message"]
            assert f"{follower.url}/" in first["message"].splitlines()

            wait_for(lambda: with_words(hook, "not being delivered: notifier 1 (JSON)"))
            assert "notifier 1 (JSON)" in follower.get("/health")["problems"]
            dead.answering.set()
            wait_for(lambda: follower.read("site.field.alarm_notifier") == 0)

            before = len(hook.pages)
            wait_for(lambda: len(hook.pages) >= before + 2)
            follower.ask("POST", "/api/alarms/acknowledge", {"match": "*"})
            time.sleep(2)
            before = len(hook.pages)
            time.sleep(12)
            assert len(hook.pages) == before
            routes = ("/health", "/metrics", "/api/log", "/api/audit", "/api/site", "/api/alarms")
            shown = [follower.http.get(route).text for route in routes]
            follower.process.terminate()
            shown += [follower.banner, follower.process.stdout.read(), follower.errors()]
    assert "paged" in shown[2]
    assert not any(SECRET in text for text in shown)
    assert not any(SECRET.encode() in f.read_bytes() for f in data.rglob("*") if f.is_file())


@pytest.mark.long
def test_control_pages_a_leak(tmp_path):
    with webhook() as hook, serve("row", modbus=0) as building:
        point_map = write_map(tmp_path / "map.csv", building, match=["*"], protocol="modbus")
        flags = "--map", point_map, "--http", 0, "--link", "https://twin.example.com/"
        with started("control", "row", *flags, env={"TWIN_NOTIFY": hook.url}):
            building.inject(do="leak", target="A013", rate="5 L/min")
            building.step(60)
            page = wait_for(lambda: with_words(hook, "A013"))[0]
    assert page["type"] == "failure"
    assert "https://twin.example.com/" in page["message"]
