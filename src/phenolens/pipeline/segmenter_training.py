"""Training a segmenter on a user's own masks or scribbles, into a folder that `--segmenter` takes."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from phenolens.errors import InputError, Problem, counted
from phenolens.files import PathLike
from phenolens.imaging.segmentation import Method, Net, Watershed, matching_score, segment
from phenolens.imaging.segmentation.net import BUILT_IN
from phenolens.pipeline.annotations import Annotated, hold_out, read_annotated
from phenolens.pipeline.compiling import compile_once
from phenolens.pipeline.segmenter_report import TRAINED, Findings, mask_findings, scribble_findings
from phenolens.pipeline.segmenters import DESCRIPTION, FORMAT, NET, PIXELS, WATERSHED, WEIGHTS, Model
from phenolens.pipeline.settings import Inputs
from phenolens.report import Report, Reported, Section, Table
from phenolens.report.page import PAGE
from phenolens.tasks.runner import Cancelled, Runner

STEPS = 1500
LEARNING_RATE = 7e-4  # A third of that which the built-in weights started with, so that they are not forgotten.


@dataclass(frozen=True)
class TrainedSegmenter(Reported):
    """A model's folder, for `Settings(segmenter=...)`, and how the model did on what it had not seen."""

    folder: Path
    findings: Findings
    settings: dict[str, object]
    problems: Sequence[Problem]

    @property
    def validation(self) -> dict[str, Any]:
        """As in `summary.json`."""
        return self.findings.validation

    @property
    def report(self) -> Path:
        return self.folder / PAGE

    def facts(self) -> dict[str, str]:
        return {"Held-out score": f"{self.findings.score:.3f}", "Model": str(self.folder), "Report": str(self.report)}

    def as_report(self) -> Report:
        left_out = [Section("Left out", blocks=[Table.from_problems(self.problems)])] if self.problems else []
        summary = {"format": FORMAT, "settings": self.settings, "validation": self.validation}
        return Report(
            title=f"Segmenter {self.folder.resolve().name}",
            lead=self.findings.verdict,
            notices=self.findings.notices,
            sections=self.findings.sections + left_out,
            summary={**summary, "problems": self.problems},
        )


def train_segmenter(
    images: Inputs | PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    mask: PathLike | None = None,
    scribbles: PathLike | None = None,
    nuclei: str | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    seed: int = 0,
    runner: Runner | None = None,
) -> TrainedSegmenter:
    """Teach a segmenter your own nuclei, and write it to the folder `output`.

    A `mask` of all nuclei fine-tunes the built-in network, and `scribbles` train a pixel classifier.
    Either is one label image, or a folder of them named like the images. In scribbles, 1 is background, 2 is
    nucleus, 3 is the boundary between two nuclei, and 0 is not drawn on.
    """
    folder, runner, labels = Path(output), runner or Runner(), mask or scribbles
    if labels is None or (mask and scribbles):
        raise InputError("Give either --mask, with every nucleus outlined, or --scribbles, with a few strokes.")
    if scribbles and (steps is not None or minutes is not None):
        raise InputError("--steps and --minutes are for the network, which learns from --mask. Leave them out.")
    if folder.exists() and not (folder / DESCRIPTION).exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not a segmenter's folder. Choose a new folder with -o.")
    inputs = Inputs.of(images)
    if not inputs.path_list:
        raise InputError("There are no images to train on. Give images, or a folder of them.")
    compile_once(runner.progress)
    annotated, problems = read_annotated(inputs, Path(labels), scribbles=not mask, nuclei=nuclei, runner=runner)
    if mask:
        findings = _from_masks(annotated, folder, steps, minutes, seed, runner)
    else:
        findings = _from_scribbles(annotated, folder, seed, runner)
    given = {"images": inputs.path_list, "mask": mask, "scribbles": scribbles, "nuclei": annotated[0].channel}
    trained = TrainedSegmenter(folder, findings, {**given, "steps": steps, "minutes": minutes, "seed": seed}, problems)
    trained.as_report().write(folder)
    return trained


def _from_masks(
    annotated: Sequence[Annotated], folder: Path, steps: int | None, minutes: float | None, seed: int, runner: Runner
) -> Findings:
    from phenolens.imaging.segmentation.net_training import Example, train_nucleus_net
    from phenolens.nets import Schedule, load_unet, save_unet

    steps = STEPS if steps is None and minutes is None else steps
    schedule = Schedule(steps, minutes, seed, LEARNING_RATE, threads=runner.workers)
    training, scoring, scheme = hold_out(annotated, seed)
    examples, net = [Example.of(each.image, each.labels) for each in training], load_unet(BUILT_IN)
    title, total = ("Training (steps)", steps) if steps else ("Training (percent)", 100)
    runner.progress.update(title, 0, total)
    done = train_nucleus_net(
        net,
        examples,
        schedule,
        progress=lambda _, share: runner.progress.update(title, max(1, int(share * total + 1e-6)), total),
        cancelled=runner.cancel.is_set,
    )
    if done.cancelled:
        raise Cancelled
    save_unet(net, folder / WEIGHTS)
    _describe(NET, statistics.median(example.diameter for example in examples), annotated).save(folder)
    methods: dict[str, Method] = {TRAINED: Net(folder / WEIGHTS), NET: Net(), WATERSHED: Watershed()}

    def score(each: Annotated) -> dict[str, float]:
        found = {name: segment(each.image, method=method).nuclei for name, method in methods.items()}
        return {name: matching_score(each.labels, nuclei).accuracy for name, nuclei in found.items()}

    scores = list(runner.local.map(score, scoring, "Scoring"))
    return mask_findings(methods[TRAINED], training, scoring, scheme, scores, done.losses[:, 0])


def _from_scribbles(annotated: Sequence[Annotated], folder: Path, seed: int, runner: Runner) -> Findings:
    from phenolens.imaging.segmentation.pixel_classifier import Scribbled, train_pixel_classifier
    from phenolens.learning import save_classifier

    drawn = [each for each in annotated if each.labels.any()]
    runner.progress.note(f"Training on the scribbles of {counted(len(drawn), 'image')}.")
    method, validation = train_pixel_classifier(
        [Scribbled(each.image, each.labels, each.group) for each in drawn], seed
    )
    save_classifier(method.classifier, folder)
    _describe(PIXELS, method.diameter, drawn).save(folder)
    return scribble_findings(method, drawn, validation)


def _describe(kind: str, diameter: float, annotated: Sequence[Annotated]) -> Model:
    sizes = [each.pixel_size for each in annotated if each.pixel_size]
    return Model(kind, annotated[0].channel, diameter, float(np.median(sizes)) if sizes else None)
