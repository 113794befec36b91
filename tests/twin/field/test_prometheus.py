"""The age of a value from Prometheus."""

import asyncio
import time

import pytest

from tests.twin.field.devices import polled, qualities, until
from tests.twin.served import free_port, running
from twin.field.prometheus_poller import selectors


@pytest.mark.parametrize(
    ("query", "named"),
    [
        ("sum(node:power{row='A01'}) + 3e4", ["node:power{row='A01'}"]),
        ('sum by (rack) (rate(joules {a="}or{"} [5m:1m] offset 1h))', ['joules {a="}or{"}']),
        ("a * on(x, y) group_left(z) b or vector(0) > bool NaN", ["a", "b"]),
        ('label_replace({__name__="w"}, "to", "$1", "from", "(.*)")', ['{__name__="w"}']),
        ("max(online) without (order) # not a series", ["online"]),
        ("time() - 0x1F", []),
    ],
)
def test_the_series_that_a_query_reads(query, named):
    assert selectors(query) == named


async def test_a_value_is_as_old_as_its_sample(tmp_path):
    """The exporter dates its samples, as a relay does, so Prometheus never marks them as ended."""
    stopped_at, address = [], f"127.0.0.1:{free_port()}"

    async def export(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        now = round(1000 * time.time())
        body = f'watts{{pdu="1"}} 4e5 {min([now, *stopped_at])}\nwatts{{pdu="2"}} 5e5 {now}\n'
        writer.write(f"HTTP/1.0 200 OK\r\nContent-Type: text/plain\r\n\r\n{body}".encode())
        writer.close()

    async with await asyncio.start_server(export, "127.0.0.1", 0) as exporter:
        target = "{}:{}".format(*exporter.sockets[0].getsockname())
        scrape = f"{{job_name: it, static_configs: [{{targets: ['{target}']}}]}}"
        config = f"global: {{scrape_interval: 300ms}}\nscrape_configs: [{scrape}]\n"
        (tmp_path / "p.yml").write_text(config)
        ask = f"prometheus://{address}?query="
        rows = [
            ("A.it.power", f"{ask}sum(watts)", "W", "0.2 s"),
            ("A.ups.load", f"{ask}watts{{pdu='2'}}", "W", "0.2 s"),
        ]
        flags = "--config.file=p.yml", "--storage.tsdb.path=data", f"--web.listen-address={address}"
        with running("prometheus", *flags, cwd=tmp_path):
            async with polled(tmp_path, rows) as building:
                await until(lambda: qualities(building) == {"good"})
                await asyncio.sleep(1.0)
                stopped_at.append(round(1000 * time.time()))
                await until(lambda: "stopped getting" in building.read("A.it.power").why)
                total, since = building.read("A.it.power"), time.time() - stopped_at[0] / 1000
                assert total.quality == "stale" and total.age == pytest.approx(since, abs=0.5)
                await until(lambda: building.read("A.ups.load").value == 500)
                stopped_at.clear()
                await until(lambda: building.read("A.it.power").value == 900)
