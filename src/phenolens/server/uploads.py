"""A file that the page sends."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from pydantic import Base64Bytes, BaseModel, StringConstraints

from phenolens.errors import InputError
from phenolens.files import scratch_folder


class Upload(BaseModel):
    name: Annotated[str, StringConstraints(pattern=r"^[^/\\:\x00]{1,200}$")]
    content: Base64Bytes


@contextmanager
def on_disk(upload: Upload) -> Iterator[Path]:
    """Under its own name, whose ending tells its format, and by which messages call it."""
    with scratch_folder() as folder:
        (folder / upload.name).write_bytes(upload.content)
        try:
            yield folder / upload.name
        except InputError as error:
            raise InputError(str(error).replace(f"{folder}{os.sep}", "")) from None
