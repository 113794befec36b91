"""When pages go, on a clock that the test turns."""

from twin.paging.pager import compose
from twin.paging.schedule import Schedule


def alarm(name, since=0, severity="warning", active=True, acknowledged=False, message="It is hot"):
    return {
        **{"point": f"{name}.alarm_hot", "equipment": name, "severity": severity},
        **{"message": message, "since": since, "active": active, "acknowledged": acknowledged},
    }


def pages(listed_at, until, works=lambda now: True):
    """By the second of each try, the equipment that it names, with a minus if it has cleared."""
    schedule, sent = Schedule(600), {}
    for now in range(until):
        if (alarms := schedule.due(listed_at(now), now)) is not None:
            sent[now] = ["-" * (not each["active"]) + each["equipment"] for each in alarms]
            schedule.tried(alarms, now, works(now))
    return sent


def test_it_repeats_until_acknowledged():
    sent = pages(lambda now: [alarm("a", 10, acknowledged=now > 1500)] * (now >= 10), 4000)
    assert sent == {13: ["a"], 613: ["a"], 1213: ["a"]}


def test_a_flood_is_one_page_and_stragglers_are_one_more():
    def listed(now):
        return [alarm(f"r{n}", severity="critical") for n in range(min(300 * now, 600) + now)]

    sent = pages(lambda now: listed(min(now, 50)), 500)
    assert {now: len(names) for now, names in sent.items()} == {4: 604, 64: 650}


def test_a_critical_alarm_does_not_wait_behind_a_warning():
    sent = pages(
        lambda now: [alarm("leak", 5, "critical", message="It is wet")] * (now >= 5) + [alarm("a")],
        100,
    )
    assert sent == {3: ["a"], 13: ["leak", "a"]}


def test_nor_behind_a_critical_one_of_another_kind_or_one_that_was_acknowledged():
    def listed(now):
        leak = alarm("leak", 0, "critical", acknowledged=now > 40, message="It is wet")
        again = alarm("leak2", 50, "critical", message="It is wet")
        return [leak, *[alarm("a", 20, "critical")] * (now >= 20), *[again] * (now >= 50)]

    assert pages(listed, 100) == {3: ["leak"], 23: ["leak", "a"], 53: ["a", "leak2"]}


def test_a_notifier_that_half_works_is_no_flood_but_hears_of_a_new_alarm_at_once():
    def listed(now):
        return [alarm("a", severity="critical"), *[alarm("b", 700, "critical")] * (now >= 700)]

    sent = pages(listed, 1400, works=lambda now: False)
    assert list(sent) == [3, 18, 48, 108, 228, 468, 700, 1300]


def test_one_that_clears_is_told_once_more_and_can_come_back():
    def listed(now):
        return [alarm("a", 2000 * (now >= 2000), active=not 100 <= now < 2000)]

    assert pages(listed, 2100) == {3: ["a"], 603: ["-a"], 2003: ["a"]}


def test_one_that_has_cleared_before_its_page_is_still_paged():
    assert pages(lambda now: [alarm("a", active=now < 1)], 2000) == {3: ["-a"]}


def test_one_that_comes_and_goes_is_no_flood():
    sent = pages(lambda now: [alarm("a", now - now % 20, active=now % 20 < 10)], 1300)
    assert list(sent) == [3, 603, 1203]


def test_a_further_cause_is_paged():
    sent = pages(lambda now: [alarm("a", 200, message="x, y") if now >= 200 else alarm("a")], 500)
    assert list(sent) == [3, 203]


def test_a_page_that_fails_is_still_owed():
    sent = pages(lambda now: [alarm("a", severity="critical")], 500, works=lambda now: now > 30)
    assert sent == {3: ["a"], 18: ["a"], 48: ["a"]}


def test_a_dead_notifier_is_tried_until_it_works_even_with_nothing_to_say():
    sent = pages(lambda now: [alarm("a", acknowledged=now > 5)], 900, works=lambda now: now > 30)
    assert sent == {3: ["a"], 603: []}


def test_a_page_of_a_flood_is_short_and_starts_with_what_matters():
    flood = [alarm(f"r{n}", severity="critical") for n in range(5000)]
    flood += [alarm("x", message=f"Kind {n}") for n in range(40)]
    page = compose("a\r\nBcc: b", flood, ["4 min to a limit."], "http://twin/")
    first = "Critical: r0, r1, r2, r3 and 4,996 more: It is hot"
    assert page.body.splitlines()[:3] == [f"{first}.", "4 min to a limit.", "http://twin/"]
    assert "And 33 other kinds of alarm." in page.body
    assert len(page.body) < 500
    assert page.title.isprintable()
    assert page.kind == "failure"
