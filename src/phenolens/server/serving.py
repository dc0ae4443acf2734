"""Starting the workbench."""

import secrets
import socket
import threading
import webbrowser
from contextlib import suppress
from typing import Self

import uvicorn

from phenolens.errors import InputError
from phenolens.files import PathLike
from phenolens.phenotyping.workspace import Workspace
from phenolens.server.app import PAGE, create_app
from phenolens.server.desk import Desk
from phenolens.server.security import LOOPBACK

FIRST_PORT = 8750
_PORTS_TRIED = 50


class Workbench:
    """A server that runs on a thread until `close`. Its `url` holds the token."""

    def __init__(self, study: PathLike, *, port: int | None = None, host: str = "127.0.0.1") -> None:
        self._desk = Desk(study, confined=host.lower() not in LOOPBACK)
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
        self.app = create_app(self._desk, token=token, hosts=hosts, ticket=ticket)
        config = uvicorn.Config(self.app, log_level="warning", ws="none", lifespan="off", timeout_graceful_shutdown=2)
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=[[listener]], daemon=True)
        self._thread.start()

    @property
    def has_study(self) -> bool:
        """False until the page has made or opened one."""
        return self._desk.has_study

    @property
    def workspace(self) -> Workspace:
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
    workbench = Workbench(study, port=port, host=host)
    if browser:
        threading.Thread(target=webbrowser.open, args=[workbench.single_use_url], daemon=True).start()
    return workbench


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
