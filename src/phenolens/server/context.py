"""What routes ask for by annotation."""

from typing import Annotated, cast
from urllib.parse import unquote

from fastapi import Depends, Request

from phenolens.phenotyping.snapshot import Snapshot
from phenolens.phenotyping.workspace import Workspace
from phenolens.server.desk import Desk
from phenolens.server.jobs import MAY_REPEAT, Jobs


async def _desk(request: Request) -> Desk:
    return cast(Desk, request.app.state.desk)


AtDesk = Annotated[Desk, Depends(_desk)]


async def _workspace_if_any(request: Request, desk: AtDesk) -> Workspace | None:
    return await _workspace(request, desk) if desk.has_study else None


async def _workspace(request: Request, desk: AtDesk) -> Workspace:
    """Edits are signed with the percent-encoded `X-Author` header, or else by whoever started the server."""
    MAY_REPEAT.set(False)
    author = unquote(request.headers.get("x-author", "")).strip()[:100]
    return desk.workspace.by(author) if author else desk.workspace


async def _jobs(request: Request) -> Jobs:
    return cast(Jobs, request.app.state.jobs)


Work = Annotated[Workspace, Depends(_workspace)]
WorkIfAny = Annotated[Workspace | None, Depends(_workspace_if_any)]
AllJobs = Annotated[Jobs, Depends(_jobs)]


async def _only_read(request: Request, desk: AtDesk) -> Workspace:
    """A route that takes `Work` too may edit, and a browser asks for a picture only once. Both of these wait."""
    MAY_REPEAT.set(MAY_REPEAT.get(not request.headers.get("accept", "").startswith("image/")))
    return desk.workspace


def _now(workspace: Annotated[Workspace, Depends(_only_read)]) -> Snapshot:
    return workspace.now()


Now = Annotated[Snapshot, Depends(_now)]
