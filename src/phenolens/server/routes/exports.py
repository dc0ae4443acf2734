"""Downloading an export. A job writes the file, so that it has progress, can be cancelled and can fail."""

import secrets
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from fastapi import APIRouter
from fastapi.responses import FileResponse
from pydantic import BaseModel
from starlette.background import BackgroundTask

import phenolens
from phenolens.errors import InputError
from phenolens.phenotyping.recipes import Recipe
from phenolens.server.context import AllJobs, Work
from phenolens.server.jobs import JobStatus
from phenolens.tasks.runner import Runner

router = APIRouter()

_waiting: dict[str, tuple[TemporaryDirectory[str], Path]] = {}
"""By ticket, the files that are not yet downloaded, and their folders. They are removed at exit if no one asks."""


class ExportRequest(BaseModel):
    """As in `phenolens.export`. With no `ending` there is a file for each image, and several are zipped."""

    what: str = "cells"
    form: str | None = None
    ending: Literal["", ".csv", ".xlsx", ".parquet", ".h5ad", ".txt"] = ""
    recipe: Recipe | None = None
    classes: str | None = None


@router.post("/exports")
def start_export(request: ExportRequest, work: Work, jobs: AllJobs) -> JobStatus:
    """The job's result is the ticket with which the file can be fetched, once. It ends as the file does."""
    key = secrets.token_hex(8)

    def write(runner: Runner) -> str:
        folder = TemporaryDirectory(prefix="phenolens-")
        output = Path(folder.name, f"export{request.ending}")
        try:
            file, *others = phenolens.export(
                work,
                request.what,
                output,
                form=request.form,
                within=request.recipe,
                classes=request.classes,
                runner=runner,
            )
            if others or file.is_dir():
                file = Path(shutil.make_archive(str(output), "zip", output))
        except BaseException:
            folder.cleanup()
            raise
        _waiting[key + file.suffix] = folder, file
        return key + file.suffix

    return jobs.start("Export", write, key=key)


@router.get("/exports/{ticket}")
def fetch_export(ticket: str) -> FileResponse:
    if ticket not in _waiting:
        raise InputError("This file was downloaded already. Export it again.")
    folder, file = _waiting.pop(ticket)
    return FileResponse(file, background=BackgroundTask(folder.cleanup))
