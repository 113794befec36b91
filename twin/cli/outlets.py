"""Where a plant or a building is served: the flags, and the sockets that they ask for."""

from __future__ import annotations

import os
import re
import secrets
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

from typer import Option

from plant.base.errors import InputError, quoted
from twin.cli.options import group

if TYPE_CHECKING:
    from twin.http.guard import Access
    from twin.serving import Outlets
    from twin.wire.addresses import Numbering

LOOPBACK = "127.0.0.1"

Http = Annotated[
    str, Option("--http", metavar="PORT", help='Serve the console, API and metrics, or "off".')
]
ReadOnlyBacnet = Annotated[
    str | None, Option("--bacnet", metavar="PORT", help="Serve BACnet/IP too, read-only.")
]
ReadOnlyModbus = Annotated[
    str | None, Option("--modbus", metavar="PORT", help="Serve Modbus TCP too, read-only.")
]
Host = Annotated[
    str,
    Option(
        "--host",
        metavar="ADDR",
        help="The address to serve on. Off loopback, HTTP needs a token: TWIN_TOKEN, or else "
        "one that is shown on a terminal. TWIN_VIEW_TOKEN is one that may only read.",
    ),
]
AllowHost = Annotated[
    list[str] | None,
    Option("--allow-host", metavar="NAME", help="A further name that HTTP may be reached by."),
]
DeviceBase = Annotated[
    int,
    Option(
        "--bacnet-base",
        metavar="N",
        min=0,
        max=4_190_000,
        help="The router's device number. The others follow it, by up to 4,299.",
    ),
]
Network = Annotated[
    int,
    Option(
        "--bacnet-network", metavar="N", min=1, max=65534, help="The network behind the router."
    ),
]
Recipients = Annotated[
    list[str] | None,
    Option(
        "--bacnet-recipient",
        metavar="HOST[:PORT]",
        help="A building system that is sent every alarm on BACnet, and may acknowledge them.",
    ),
]


class Web(NamedTuple):
    """The flags for who reaches HTTP, and how."""

    certificate: Path | None = None
    key: Path | None = None
    proxies: list[str] | None = None
    user_header: str | None = None


def _web(
    tls_cert: Annotated[
        Path | None,
        Option("--tls-cert", metavar="FILE", help="Serve HTTPS, with this PEM certificate chain."),
    ] = None,
    tls_key: Annotated[
        Path | None,
        Option("--tls-key", metavar="FILE", help="Its private key, unless that file has it."),
    ] = None,
    trusted_proxy: Annotated[
        list[str] | None,
        Option(
            "--trusted-proxy",
            metavar="ADDR",
            help="An address or network that is believed when it gives the user's name.",
        ),
    ] = None,
    user_header: Annotated[
        str | None,
        Option(
            "--user-header",
            metavar="NAME",
            help="The header in which it does; X-Forwarded-User by default.",
        ),
    ] = None,
) -> Web:
    return Web(tls_cert, tls_key, trusted_proxy, user_header)


serves_http = group("web", _web)
"""Gives a command these flags, as `web: Web`."""


@contextmanager
def read_only(
    host: str,
    ports: Mapping[str, str],
    numbering: Numbering,
    names: list[str],
    recipients: list[str] | None = None,
    web: Web | None = None,
) -> Iterator[Outlets]:
    """Bind each protocol's port, unless it is "off". Nobody may write.

    On a first run the models are compiled here, so that a server answers once it is announced.
    """
    from plant.solver import machine_code
    from twin import serving
    from twin.live.access import Writers, is_loopback

    with ExitStack() as stack:
        sockets = {
            name: stack.enter_context(serving.bind(host, port, name))
            for name, text in ports.items()
            if (port := _port(text, name)) is not None
        }
        flag, has_bacnet = "--bacnet-recipient", "bacnet" in sockets
        peers = [reachable(each, flag, host, has_bacnet) for each in recipients or ()]
        given = _given_token("TWIN_TOKEN")
        token = given or ("" if is_loopback(host) else secrets.token_urlsafe(24))
        access = _access(web or Web(), token)
        machine_code.addresses()
        yield serving.Outlets(
            host,
            sockets,
            Writers("", ()),
            numbering,
            token,
            names,
            access=access,
            token_is_generated=token != given,
            recipients=peers,
        )


def _port(text: str, protocol: str) -> int | None:
    if text.strip().lower() == "off":
        return None
    if not re.fullmatch(r"[0-9]{1,5}", text) or int(text) > 65535:
        fix = 'Give 1 to 65535, 0 for any that is free, or "off".'
        raise InputError(f"{quoted(text)} is not a port.", fix, f"--{protocol}")
    return int(text)


def _given_token(variable: str) -> str:
    token = os.environ.get(variable, "").strip()
    if token and not re.fullmatch(r"[\w.~-]{8,}", token, re.ASCII):
        fix = "Give 8 or more letters, digits and dashes."
        raise InputError("this is too short, or holds other characters.", fix, variable)
    return token


def _access(web: Web, token: str) -> Access:
    from twin.http.guard import Access
    from twin.live.access import Networks

    view_token = _given_token("TWIN_VIEW_TOKEN")
    if view_token and token in ("", view_token):
        fix = "Set TWIN_TOKEN too, to something else."
        raise InputError("whoever has it could change things all the same.", fix, "TWIN_VIEW_TOKEN")
    if web.user_header and not web.proxies:
        fix = "Name the proxy with --trusted-proxy."
        raise InputError("nobody is trusted to send it.", fix, "--user-header")
    header = web.user_header or "X-Forwarded-User"
    if not re.fullmatch(r"[\w-]+", header, re.ASCII):
        fix = "Write, for example, Remote-User."
        raise InputError(f"{quoted(header)} is not a header's name.", fix, "--user-header")
    return Access(view_token, Networks(web.proxies or (), "--trusted-proxy"), header, _tls(web))


def _tls(web: Web) -> tuple[str, str] | None:
    """The two files, once they have been tried. The certificate's may hold the key too."""
    import ssl

    from scenarios.files.disk import accessing

    if web.certificate is None:
        if web.key:
            raise InputError("a key needs its certificate.", "Add --tls-cert.", "--tls-key")
        return None
    key = web.key or web.certificate
    for path in (web.certificate, key):
        with accessing(path, "read"):
            path.open("rb").close()
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(web.certificate, key, password="")
    except ssl.SSLError:
        cause = f"{web.certificate} and {key} are not a certificate and its key."
        fix = "Give both as PEM, with no passphrase on the key."
        raise InputError(cause, fix, "--tls-cert") from None
    return str(web.certificate), str(key)


def reachable(text: str, flag: str, host: str, serving_bacnet: bool) -> tuple[str, int]:
    """As `node_at`, for a node that the BACnet server on `host` is to send to."""
    from twin.live.access import is_loopback

    address, port = node_at(text, flag)
    if not serving_bacnet or (is_loopback(host) and not is_loopback(address)):
        fix = "Serve BACnet on an address that reaches it, with --bacnet and --host."
        raise InputError("it cannot be reached from where BACnet is served.", fix, flag)
    return address, port


def node_at(text: str, flag: str) -> tuple[str, int]:
    """The IPv4 address and the port of the BACnet node that a flag gives as HOST[:PORT]."""
    import ipaddress
    import socket

    from twin.field.discovery import Target

    try:
        target = Target.of(text)
        if target.is_subnet:
            raise ValueError
        # The resolver would take a slip such as 192.0.2 for some other address.
        if re.fullmatch(r"[\d.]+", target.host):
            return str(ipaddress.IPv4Address(target.host)), target.port
        return socket.gethostbyname(target.host), target.port
    except (ValueError, OSError):
        fix = "Write, for example, 192.0.2.1 or 192.0.2.1:47808."
        cause = f"{quoted(text)} is not an IPv4 address or a known host."
        raise InputError(cause, fix, flag) from None
