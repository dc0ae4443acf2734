"""An image's masks: the user's own, read where they lie, or the study's, from a segmentation."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

import numpy as np

from phenolens.formats.images import Image, Source, open_mask, write_ome_zarr
from phenolens.formats.images.sheets import SheetMask
from phenolens.study.records import CELLS, COMPARTMENTS, ImageRecord
from phenolens.study.steps import Finished, Step

if TYPE_CHECKING:
    from phenolens.imaging.runs import Runs


def save_masks(step: Step, record: ImageRecord, masks: Mapping[str, "Runs"]) -> None:
    """One file for both compartments, since a plate has thousands of fields."""
    write_ome_zarr(
        step.output,
        lambda box, channel: masks[COMPARTMENTS[channel]].paint(box),
        width=record.bounds.width,
        height=record.bounds.height,
        channels=COMPARTMENTS,
        dtype=np.uint32,
        pyramid=False,
        labels=True,
    )


@contextmanager
def open_masks(
    record: ImageRecord, segmented: Finished | None = None, roles: Sequence[str] = COMPARTMENTS
) -> Iterator[dict[str, Image]]:
    """The masks by compartment; none if the image has neither given masks nor a segmentation."""
    with ExitStack() as stack:
        given = record.given_masks.items()
        masks = {role: stack.enter_context(open_mask(link.source)) for role, link in given if role in roles}
        if record.sheet:
            masks = {CELLS: stack.enter_context(SheetMask(record.source))}
        if segmented and not record.has_own_masks:
            source = Source.of(segmented.step.existing_output())  # A path alone would be opened to list its series.
            masks = {role: stack.enter_context(open_mask(source, channel=role)) for role in roles}
        yield masks
