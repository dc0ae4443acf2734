"""Starting the workbench."""

import asyncio
import secrets
import socket
import threading
import webbrowser
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self

import uvicorn
from starlette.middleware.exceptions import ExceptionMiddleware
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send

from phenolens.buckets import require_local
from phenolens.errors import InputError
from phenolens.files import PathLike
from phenolens.server.security import LOOPBACK, Guard
from phenolens.study.catalogue import Catalogue, is_study

if TYPE_CHECKING:
    from phenolens.phenotyping.workspace import Workspace

PAGE = Path(__file__).with_name("static")
FIRST_PORT = 8750
_PORTS_TRIED = 50


class _Site:
    """The page's files, and the API, whose requests wait until it is there."""

    def __init__(self) -> None:
        self.api: Future[ASGIApp] = Future()
        self.api.set_running_or_notify_cancel()  # So that no request that is withdrawn can cancel it.
        self._page: ASGIApp = ExceptionMiddleware(StaticFiles(directory=PAGE, html=True))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._page
        if scope["path"].startswith("/api/"):
            app = self.api.result() if self.api.done() else await asyncio.wrap_future(self.api)
        await app(scope, receive, send)


class Workbench:
    """A server that runs on a thread until `close`. Its `url` holds the token.

    The API takes as long to import as the page takes to load. So the page is served, and `announce` is given the
    workbench for its addresses, before that import.
    """

    def __init__(
        self,
        study: PathLike,
        *,
        port: int | None = None,
        host: str = "127.0.0.1",
        announce: Callable[["Workbench"], object] = lambda _: None,
    ) -> None:
        require_local(study, "a study lies on a file system. Name a folder there")
        if is_study(Path(study)):
            Catalogue(Path(study))  # One that is damaged or too new is refused before there is an address.
        if not (PAGE / "index.html").is_file():
            raise InputError(
                "This installation has no workbench page, because Node.js was missing when it was built. "
                "Install Node.js 20 or later and install Phenolens again, or install its wheel."
            )
        token, ticket, listener = secrets.token_hex(24), secrets.token_hex(24), _listen(host, port)
        everywhere = host in ("0.0.0.0", "::")
        name = socket.gethostname() if everywhere else host
        hosts = [*LOOPBACK, name, *([socket.getfqdn()] if everywhere else [])]
        address = f"http://{f'[{name}]' if ':' in name else name}:{listener.getsockname()[1]}"
        self.url, self.single_use_url = f"{address}/?token={token}", f"{address}/?ticket={ticket}"
        site = _Site()
        guarded = Guard(site, token=token, hosts=hosts, ticket=ticket)
        config = uvicorn.Config(guarded, log_level="warning", ws="none", lifespan="off", timeout_graceful_shutdown=2)
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=[[listener]], daemon=True)
        self._thread.start()
        try:
            announce(self)
            from phenolens.server.app import create_app
            from phenolens.server.desk import Desk

            self._desk = Desk(study, confined=host.lower() not in LOOPBACK)
            self.app = create_app(self._desk)
        except BaseException:
            self._server.should_exit = True
            raise
        site.api.set_result(self.app)

    @property
    def has_study(self) -> bool:
        """False until the page has made or opened one."""
        return self._desk.has_study

    @property
    def workspace(self) -> "Workspace":
        return self._desk.workspace

    def __repr__(self) -> str:
        return f"Workbench({self.url})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def wait(self) -> None:
        """Serve until Ctrl-C."""
        with self, suppress(KeyboardInterrupt):
            while self._thread.is_alive():
                self._thread.join(0.5)  # Windows delivers Ctrl-C only between waits.

    def close(self) -> None:
        for job in self.app.state.jobs.statuses():
            self.app.state.jobs.cancel(job.id)
        self._server.should_exit = True
        self._thread.join()


def view(study: PathLike = ".", *, port: int | None = None, host: str = "127.0.0.1", browser: bool = True) -> Workbench:
    """Open a study in the workbench, and return at once. A script keeps it open with `.wait()`.

    If the folder is not a study, the page offers to make one from images, and writes nothing until told to.
    """
    return Workbench(study, port=port, host=host, announce=open_browser if browser else lambda _: None)


def open_browser(workbench: Workbench) -> None:
    threading.Thread(target=webbrowser.open, args=[workbench.single_use_url], daemon=True).start()


def _listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for number in range(FIRST_PORT, FIRST_PORT + _PORTS_TRIED) if port is None else [port]:
        try:
            listener = socket.create_server((host, number), family=family)
        except OSError as error:
            cause = error.strerror
        else:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or small replies wait 40 ms.
            return listener
    raise InputError(f"Cannot listen on {host}, port {number}: {cause}. Choose another with --port.")
