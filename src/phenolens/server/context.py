"""What routes ask for by annotation."""

from typing import Annotated, cast
from urllib.parse import unquote

from fastapi import Depends, Request

from phenolens.phenotyping.snapshot import Snapshot
from phenolens.phenotyping.workspace import Workspace
from phenolens.server.jobs import Jobs


async def _workspace(request: Request) -> Workspace:
    """Edits are signed with the percent-encoded `X-Author` header, or else by whoever started the server."""
    workspace = cast(Workspace, request.app.state.workspace)
    author = unquote(request.headers.get("x-author", "")).strip()[:100]
    return workspace.by(author) if author else workspace


async def _jobs(request: Request) -> Jobs:
    return cast(Jobs, request.app.state.jobs)


Work = Annotated[Workspace, Depends(_workspace)]
AllJobs = Annotated[Jobs, Depends(_jobs)]


def _now(workspace: Work) -> Snapshot:
    return workspace.now()


Now = Annotated[Snapshot, Depends(_now)]
