"""Simulated data taken through the real jobs. Each kind of demo is a module with a function `demonstrate`."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from phenolens.errors import InputError, listing

if TYPE_CHECKING:
    from phenolens.pipeline.run import RunResult
    from phenolens.tasks.runner import Runner

DEMOS = {  # Named, not imported: a demo loads only its own job.
    "tissue": "phenolens.demo.tissue",
    "screen": "phenolens.demo.screen",
    "profile": "phenolens.demo.profile",
    "diagnose": "phenolens.demo.diagnose",
    "stain": "phenolens.demo.stain",
}


class Demo(NamedTuple):
    facts: dict[str, str]
    """What the kind's own job found."""
    opens: Path
    """A study, for the workbench, or a report, for the browser."""
    run: "RunResult | None" = None
    """Of the main job, where the kind starts from it."""


def run_demo(kind: str, folder: Path, *, seed: int = 0, runner: "Runner | None" = None) -> Demo:
    """Simulate data in `folder/simulated` and run the kind's job on it, with the results in `folder`."""
    from phenolens.tasks.runner import Runner

    if kind not in DEMOS:
        raise InputError(f"There is no demo '{kind}'. Choose from: {listing(DEMOS)}.")
    demo: Demo = import_module(DEMOS[kind]).demonstrate(folder, seed, runner or Runner())
    return demo
