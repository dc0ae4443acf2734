"""Options that commands share, and options made from the library's settings classes."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from phenolens.files import require_writable

StudyFolder = Annotated[Path, typer.Argument(metavar="STUDY", help="The study's folder.", show_default=False)]
Paths = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="[PATH...]", help="Images, plate folders, a cell table or another tool's output.", show_default=False
    ),
]
Workers = Annotated[int | None, typer.Option(metavar="N", help="How many tasks run at once. Default: every core.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Spread the work over the Dask cluster at this address.")
]
Seed = Annotated[int, typer.Option(metavar="N", min=0, help="Seed of everything random.")]


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Turn each parameter that is a settings dataclass into one option per field, and build it on a call."""
    parameters = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {each.name: each.annotation for each in parameters if is_dataclass(each.annotation)}

    @wraps(command)
    def call(**arguments: Any) -> None:
        if output := arguments.get("output"):  # Or the refusal would come only after the long work.
            require_writable(output)
        for name, group in groups.items():
            arguments[name] = group(**{option.name: arguments.pop(option.name) for option in _options(group)})
        command(**arguments)

    expanded = [
        parameter
        for each in parameters
        for parameter in (_options(groups[each.name]) if each.name in groups else [each])
    ]
    call.__signature__ = inspect.Signature(expanded)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in expanded}
    return call


def _options(group: Any) -> Iterator[inspect.Parameter]:
    for field in fields(group):
        if about := field.metadata:
            flag = "--" + field.name.replace("_", "-")
            flag += f"/--no-{flag[2:]}" if about.get("negatable") else ""
            option = typer.Option(flag, metavar=about["metavar"], help=about["help"])
            kind = about["kind"]
            annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
            yield inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
