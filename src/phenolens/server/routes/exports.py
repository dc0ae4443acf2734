"""Downloading cells as a table. A job writes the file, so that it has progress, can be cancelled and can fail."""

import secrets
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from fastapi import APIRouter
from fastapi.responses import FileResponse
from pydantic import BaseModel
from starlette.background import BackgroundTask

from phenolens.errors import InputError
from phenolens.phenotyping.cell_export import write_cells
from phenolens.phenotyping.recipes import Recipe
from phenolens.server.context import AllJobs, Now
from phenolens.server.jobs import JobStatus
from phenolens.tasks.runner import Runner

router = APIRouter()

_waiting: dict[str, TemporaryDirectory[str]] = {}
"""By ticket, the folders of files that are not yet downloaded. They are removed at exit if no one asks."""


class ExportRequest(BaseModel):
    recipe: Recipe
    format: Literal["csv", "xlsx", "parquet"]


@router.post("/exports")
def start_export(request: ExportRequest, now: Now, jobs: AllJobs) -> JobStatus:
    """The job's result is the ticket with which the file can be fetched, once."""
    ticket = secrets.token_hex(8)

    def write(runner: Runner) -> str:
        folder = TemporaryDirectory(prefix="phenolens-")
        try:
            write_cells(now, Path(folder.name, f"cells.{request.format}"), within=request.recipe, runner=runner)
        except BaseException:
            folder.cleanup()
            raise
        _waiting[ticket] = folder
        return ticket

    return jobs.start("Export", write, key=ticket)


@router.get("/exports/{ticket}")
def fetch_export(ticket: str) -> FileResponse:
    folder = _waiting.pop(ticket, None)
    if folder is None:
        raise InputError("This table was downloaded already. Export it again.")
    return FileResponse(next(Path(folder.name).iterdir()), background=BackgroundTask(folder.cleanup))
