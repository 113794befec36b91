"""HTTPS from certificate files."""

import asyncio
import json
import ssl
import subprocess

import httpx
import pytest
from starlette.responses import PlainTextResponse
from websockets.sync.client import connect

from tests.twin.served import PATIENCE, serve
from twin import serving
from twin.http import listener


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=twin"
    for name, how in {"own": "-nodes", "other": "-nodes", "locked": "-passout pass:four"}.items():
        more = f"{how} -addext subjectAltName=IP:127.0.0.1 -out {name}.pem -keyout {name}.key"
        subprocess.run(f"{make} {more}".split(), cwd=folder, check=True, capture_output=True)
    return folder


def test_the_banner_the_cookie_and_the_stream_follow(files):
    tls = ("--tls-cert", files / "own.pem", "--tls-key", files / "own.key")
    trusting = ssl.create_default_context(cafile=files / "own.pem")
    with (
        serve("row", *tls, env={"TWIN_TOKEN": "operators", "TWIN_VIEW_TOKEN": "a-viewer"}) as plant,
        httpx.Client(verify=trusting, timeout=PATIENCE, trust_env=False) as client,
    ):
        url = plant.url.replace("http", "https")
        assert f"{url}/docs" in plant.banner and "a-viewer" not in plant.banner
        with pytest.raises(httpx.TransportError):
            plant.http.get("/health")
        cookie = client.get(f"{url}/?token=a-viewer", headers={"Accept": "text/html"})
        assert "Secure" in cookie.headers["set-cookie"]
        assert client.get(f"{url}/health").status_code == 200
        assert client.put(f"{url}/api/controllers/leak", json={"enabled": False}).status_code == 403
        stream = f"wss{url[5:]}/api/stream?token=a-viewer"
        with connect(stream, ssl=trusting, proxy=None, open_timeout=PATIENCE) as socket:
            assert json.loads(socket.recv(PATIENCE))["type"] == "points"
    assert not plant.last_words


async def test_connections_that_never_shake_hands_are_dropped_and_no_other_is(files, monkeypatch):
    monkeypatch.setattr(listener, "MOST_CONNECTIONS", 2)
    trusting = ssl.create_default_context(cafile=files / "own.pem")
    with serving.bind("127.0.0.1", 0, "http") as bound:
        tls, address = (str(files / "own.pem"), str(files / "own.key")), bound.getsockname()
        server = asyncio.create_task(listener.serve(PlainTextResponse("here"), bound, tls))
        async with asyncio.timeout(20):
            answers, asks = await asyncio.open_connection(*address, ssl=trusting)
            for silent in (0, 3):
                idle = [await asyncio.open_connection(*address) for _ in range(silent)]
                assert not idle or await idle[0][0].read() == b""
                asks.write(b"GET / HTTP/1.1\r\nHost: x\r\n\r\n")
                await answers.readuntil(b"here")
        for _, writer in (*idle, (answers, asks)):
            writer.transport.abort()
        server.cancel()
        await asyncio.wait([server])


@pytest.mark.parametrize(
    ("flags", "environment", "words"),
    [
        ("--tls-cert own.pem --tls-key other.key", {}, "are not a certificate and its key"),
        ("--tls-cert locked.pem --tls-key locked.key", {}, "no passphrase"),
        ("--tls-cert own.pem --tls-key gone.key", {}, "gone.key"),
        ("--tls-key own.key", {}, "Add --tls-cert"),
        ("--trusted-proxy nginx", {}, "--trusted-proxy: "),
        ("--user-header Remote-User", {}, "nobody is trusted"),
        ("", {"TWIN_VIEW_TOKEN": "a-viewer"}, "Set TWIN_TOKEN too"),
        ("", {"TWIN_VIEW_TOKEN": "a-viewer", "TWIN_TOKEN": "a-viewer"}, "to something else"),
    ],
)
def test_what_would_not_protect_is_refused(cli, files, monkeypatch, flags, environment, words):
    monkeypatch.chdir(files)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    done = cli("serve", "row", "--http", 0, "--bacnet", "off", "--modbus", "off", *flags.split())
    assert done.code == 2 and words in done.err
