"""Keeps out pages from other origins and, off loopback, whoever has no token. Says who asks."""

from __future__ import annotations

import hmac
import ipaddress
import socket
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from twin.live.access import Networks, is_loopback

_LARGEST_BODY = 100_000
_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
}


@dataclass(frozen=True)
class Access:
    """How HTTP is reached, besides by its token."""

    view_token: str = field(default="", repr=False)
    """It may read, and change nothing."""
    proxies: Networks = field(default_factory=Networks)
    """Only these are believed when they give a user's name, in `user_header`."""
    user_header: str = ""
    tls: tuple[str, str] | None = None
    """The files of the certificate and of its key."""

    @property
    def scheme(self) -> str:
        """Of the console's address."""
        return "https" if self.tls else "http"


class Visitor(NamedTuple):
    """Who a request is from. `name` is known only from a trusted proxy."""

    name: str = ""
    read_only: bool = False


def visitor(request: HTTPConnection) -> Visitor:
    """As the guard found."""
    return request.scope.get("visitor", Visitor())


def only_reads(request: HTTPConnection) -> bool:
    """Whether a request changes nothing. A WebSocket changes nothing."""
    return request.scope.get("method", "GET") in ("GET", "HEAD", "OPTIONS")


class Guard:
    """ASGI middleware. `host` is the address that is served on, and `names` are further names.

    A page that has pointed its own name at this address is known by its Host, and any other by its
    Origin. The token comes as a bearer token, or once as `?token=`, after which a cookie holds it.
    """

    def __init__(
        self,
        app: ASGIApp,
        host: str = "127.0.0.1",
        token: str = "",
        names: Sequence[str] = (),
        refused: Callable[[HTTPConnection, str], None] = lambda request, why: None,
        access: Access | None = None,
    ) -> None:
        """`refused` is told of each request that it turns away."""
        self.app, self.token, self.on_loopback = app, token, is_loopback(host)
        self.refused, self.access = refused, access or Access()
        own = () if self.on_loopback else (host, socket.gethostname())
        self.names = {name.lower() for name in (*names, *own)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        request = HTTPConnection(scope)
        answer = (
            self._refuse_foreign_origin(request)
            or self._without_token(request)
            or self._refuse_change(request)
            or _too_big(request)
        )
        if answer and answer.status_code >= 400:
            self.refused(request, HTTPStatus(answer.status_code).phrase)
        if answer and scope["type"] == "websocket":
            return await send({"type": "websocket.close", "code": 1008})
        # Every body is JSON. With the origin checked, `curl -d` need not say so.
        MutableHeaders(scope=scope)["content-type"] = "application/json"
        return await (answer or self.app)(scope, receive, send_with_headers)

    def _refuse_foreign_origin(self, request: HTTPConnection) -> Response | None:
        headers = request.headers
        host = headers.get("host", "").lower()
        if not self._is_ours(host):
            return _refusal(403, "This server does not go by that name.\nAdd it with --allow-host.")
        origin = headers.get("origin", f"http://{host}").lower()
        # A browser sends no Origin with a picture or a script. A link may lead here from anywhere.
        embedded = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        embedded &= headers.get("sec-fetch-dest") != "document"
        if embedded or origin not in (f"http://{host}", f"https://{host}"):
            return _refusal(403, "A page from another origin may not use this server.")
        return None

    def _is_ours(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
            if is_loopback(name) or name in self.names:
                return True
            ipaddress.ip_address(name)
        except ValueError:
            return False
        return not self.on_loopback

    def _is_proxy(self, request: HTTPConnection) -> bool:
        return request.client is not None and request.client.host in self.access.proxies

    def _without_token(self, request: HTTPConnection) -> Response | None:
        # A proxy that adds its header, and does not replace it, passes on the client's own too.
        names = request.headers.getlist(self.access.user_header) * self._is_proxy(request)
        name = names[0].encode("latin-1").decode(errors="replace") if len(names) == 1 else ""
        request.scope["visitor"] = Visitor(name.strip())
        if not self.token:
            return None
        # Cookies take no notice of ports.
        cookie = f"ridethrough-{request.scope['server'][1]}"
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        in_query = self._known(request.query_params.get("token", ""))
        if in_query and "text/html" in request.headers.get("accept", ""):
            url = request.url.remove_query_params("token")
            moved = RedirectResponse(f"/{url.path.lstrip('/')}?{url.query}".rstrip("?"), 303)
            forwarded = request.headers.get("x-forwarded-proto", "") * self._is_proxy(request)
            secure = "https" in (url.scheme, forwarded)
            moved.set_cookie(cookie, in_query, secure=secure, httponly=True, samesite="lax")
            return moved
        given = (bearer * (scheme.lower() == "bearer"), request.cookies.get(cookie, ""))
        if token := in_query or next(filter(None, map(self._known, given)), ""):
            request.scope["visitor"] = visitor(request)._replace(read_only=token != self.token)
            return None
        fix = 'Send "Authorization: Bearer TOKEN", or add ?token=TOKEN to the address.'
        refusal = _refusal(401, f"This needs the server's token.\n{fix}")
        refusal.headers["WWW-Authenticate"] = "Bearer"
        return refusal

    def _known(self, text: str) -> str:
        """The token that this is, or ""."""
        given, tokens = text.strip().encode(errors="replace"), (self.token, self.access.view_token)
        return next((each for each in tokens if hmac.compare_digest(given, each.encode())), "")

    def _refuse_change(self, request: HTTPConnection) -> Response | None:
        if only_reads(request):
            return None
        if visitor(request).read_only:
            return _refusal(403, "This token may only read.\nUse the operators' token.")
        if self._is_proxy(request) and not visitor(request).name:
            fix = f"Have it send one {self.access.user_header} header."
            return _refusal(403, f"The trusted proxy did not say who is asking.\n{fix}")
        return None


def _too_big(request: HTTPConnection) -> Response | None:
    if "transfer-encoding" in request.headers:
        return _refusal(411, "The body's length is not given.\nSend a Content-Length.")
    if int(request.headers.get("content-length", 0)) > _LARGEST_BODY:
        return _refusal(413, f"The body is over {_LARGEST_BODY:,} bytes.")
    return None


def _refusal(status: int, detail: str) -> Response:
    return JSONResponse({"detail": detail}, status)
