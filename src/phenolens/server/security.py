"""Who may ask: the images are patient data."""

import secrets
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from phenolens.limits import REQUEST_BYTES

LOOPBACK = ("localhost", "127.0.0.1", "::1")

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data: blob:; style-src 'self' 'unsafe-inline'; "
        "worker-src 'self' blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """Lets a request through if it has the token and comes from our own page or from no page.

    The token is given once in the URL and then kept in a cookie; programs send `Authorization: token ...`.
    Any port may be named in Host, so that an SSH tunnel works. `ticket` buys the token once: a browser is
    started with it, because the computer's other users can read a program's arguments.
    """

    def __init__(self, app: ASGIApp, token: str, hosts: Collection[str], ticket: str | None) -> None:
        self._ticket = ticket
        self._app, self._token, self._hosts = app, token, {host.lower() for host in hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        request = HTTPConnection(scope)
        refusal = self._refusal(request)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("Cache-Control", "no-store")
                if not refusal and "token" in request.query_params:
                    headers.append("Set-Cookie", f"{_cookie(request)}={self._token}; Path=/; HttpOnly; SameSite=Strict")
            await send(message)

        responder = JSONResponse({"detail": refusal[1]}, refusal[0]) if refusal else self._app
        if self._ticket and _matches(request.query_params.get("ticket", ""), self._ticket):
            responder, self._ticket = RedirectResponse(f"/?token={self._token}", 303), None
        await responder(scope, receive, send_with_headers)

    def _refusal(self, request: HTTPConnection) -> tuple[int, str] | None:
        headers = request.headers
        host = headers.get("host", "")
        if _host_name(host) not in self._hosts:
            return 403, "This server does not answer to that host name. Name it with --host."
        if headers.get("origin", f"http://{host}") not in (f"http://{host}", f"https://{host}"):
            return 403, "Other sites may not use this server."
        offers = (
            request.query_params.get("token", ""),
            headers.get("authorization", "").partition(" ")[2],
            request.cookies.get(_cookie(request), ""),
        )
        if not any(_matches(offer, self._token) for offer in offers):
            return 403, "The token is missing or wrong. Open the address that `phenolens view` printed."
        if ".." in request.scope["path"].replace("\\", "/").split("/"):
            return 400, "A path may not contain '..'."
        length = headers.get("content-length", "0")
        if "transfer-encoding" in headers or not length.isdecimal():
            return 413, "A request must state its length."
        if int(length) > REQUEST_BYTES.most:
            return 413, REQUEST_BYTES.refusal("The request")
        return None


def _matches(offer: str, secret: str) -> bool:
    return secrets.compare_digest(offer.encode(), secret.encode())


def _host_name(host: str) -> str | None:
    try:
        return None if "@" in host else urlsplit(f"//{host}").hostname
    except ValueError:
        return None


def _cookie(request: HTTPConnection) -> str:
    """Browsers share cookies between ports, and two studies may be open at once."""
    return f"phenolens-{request.scope['server'][1]}"
