"""The report of a registration: the verdict, a checkerboard, an overlay, the error map and the tissue masks."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phenolens.formats.images import Image
from phenolens.imaging.registration import Alignment, Transform, read_warped
from phenolens.imaging.registration.sections import Section as StainedSection
from phenolens.imaging.registration.signals import amounts, detail, mixed, shared_weights
from phenolens.imaging.registration.survey import REACH
from phenolens.imaging.resampling import scaled_bounds
from phenolens.imaging.tiling import Box
from phenolens.imaging.tissue import TissueMask
from phenolens.report import (
    Gallery,
    KeyFigures,
    Picture,
    Plot,
    Report,
    Section,
    composite,
    display_range,
    draw_outlines,
    draw_scale_bar,
    histogram,
    new_figure,
)
from phenolens.report.figures import add_colour_bar
from phenolens.report.pictures import Rgb

_WHOLE, _CLOSE_UP = 760, 300
_MAGENTA, _GREEN, _OUTLINE = (255, 0, 255), (0, 255, 0), (0, 170, 60)
_MOSTLY = 0.6
_OTHER_SCALE = 0.15


def _name(image: Image) -> str:
    return image.source.paths[0].name


def _unit(fixed: Image) -> tuple[float, str]:
    return (fixed.pixel_size, "µm") if fixed.pixel_size else (1.0, "px")


def verdict(alignment: Alignment, fixed: Image, moving: Image) -> str:
    if alignment.failure:
        sizes = "" if fixed.pixel_size and moving.pixel_size else ", and give both pixel sizes if their scales differ"
        return (
            f"Registration failed: {_name(moving)} was not aligned to {_name(fixed)}. {alignment.failure} "
            f"Check that they show the same tissue{sizes}."
        )
    size, unit = _unit(fixed)
    # Patches are sought only so far, so where most find nothing, the error may lie beyond that.
    bound = "" if alignment.matched >= 0.5 else " or more"
    return (
        f"{_name(moving)} is aligned to {_name(fixed)}, with an estimated median error of "
        f"{alignment.median_error * size:.2g} {unit}{bound}. "
        f"They match on {alignment.matched:.0%} of their common tissue."
    )


def doubts(alignment: Alignment, fixed: Image, moving: Image) -> list[str]:
    """What the user must know before trusting a registration that succeeded."""
    if alignment.failure:
        return []
    zoom, found = alignment.transform.zoom, []
    if alignment.matched < _MOSTLY or not alignment.reached_finest:
        found.append(
            "The images match only in part or in their larger structures, as neighbouring sections do. "
            "Single cells cannot be paired."
        )
    stated = fixed.pixel_size and moving.pixel_size and fixed.pixel_size / moving.pixel_size
    if stated and abs(math.log(zoom / stated)) > _OTHER_SCALE:
        found.append(
            f"By their pixel sizes, the tissue is {zoom / stated:.2f} times as large in {_name(moving)} as in "
            f"{_name(fixed)}. One of the sizes is probably wrong."
        )
    return found


def registration_report(
    fixed: Image, moving: Image, alignment: Alignment, notices: Sequence[str], settings: Mapping[str, Any]
) -> Report:
    sections = [_masks(fixed, moving, alignment)]
    summary: dict[str, object] = {"failed": bool(alignment.failure), "failure": alignment.failure}
    if alignment.check:
        transform, error = alignment.transform, alignment.median_error
        sections = [_pictures(fixed, moving, alignment), _error_map(fixed, alignment), *sections]
        summary |= {
            "matched": alignment.matched,
            "median_error_px": error,
            "median_error_um": fixed.pixel_size and error * fixed.pixel_size,
            "checked_at_scale": alignment.check.scale,
            "degrees": transform.degrees,
            "mirrored": transform.mirrored,
            "zoom": transform.zoom,
            "affine": transform.affine,
        }
    return Report(
        title="Registration",
        lead=verdict(alignment, fixed, moving),
        sections=sections,
        summary=summary | {"warnings": notices, "settings": settings},
        notices=[*notices, *(["The images are simulated."] if fixed.simulated or moving.simulated else [])],
    )


def _shown(pixels: NDArray[Any], tissue: TissueMask) -> Rgb:
    """Brightfield in its own colours, with glass nearly white; fluorescence as a composite."""
    if not tissue.brightfield:
        return composite(pixels, ranges=[display_range(plane) for plane in tissue.overview])
    light = pixels * (245 / np.reshape(tissue.background, (-1, 1, 1)))
    return np.broadcast_to(light.clip(0, 255), (3, *pixels.shape[1:])).transpose(1, 2, 0).astype(np.uint8, order="C")


def _compared(
    fixed: Image, moving: Image, alignment: Alignment, boxes: Sequence[Box], scale: float, squares: int
) -> Iterator[list[Rgb]]:
    """For each box, a checkerboard and an overlay of what the two stains share in the first box."""
    tissues = alignment.fixed_tissue, alignment.moving_tissue
    sides = list(zip(map(StainedSection, (fixed, moving), tissues), (Transform(), alignment.transform), strict=True))
    weights = None
    for box in boxes:
        pixels = [read_warped(side, transform, box, scale, fill=side.tissue.background) for side, transform in sides]
        rows, columns = np.indices((box.height, box.width)) * squares // max(box.width, box.height)
        board = np.where((rows + columns)[..., None] % 2 == 0, *map(_shown, pixels, tissues))
        stains = list(map(amounts, pixels, tissues))
        weights = weights or shared_weights(*(np.stack([detail(plane) for plane in stain]) for stain in stains))
        shared = np.stack(list(map(mixed, stains, weights)))
        # The sign that two mixtures share is arbitrary, and stain should be bright.
        shared *= -1 if np.vdot(shared[0] - shared[0].mean(), stains[0].sum(axis=0)) < 0 else 1
        overlay = composite(shared, (_MAGENTA, _GREEN))
        yield [draw_scale_bar(picture, fixed.pixel_size, factor=1 / scale) for picture in (board, overlay)]


def _pictures(fixed: Image, moving: Image, alignment: Alignment) -> Section:
    assert alignment.check
    transform, check, (size, unit) = alignment.transform, alignment.check, _unit(fixed)
    scale = max(fixed.bounds[2:]) / _WHOLE
    [(board, overlay)] = _compared(fixed, moving, alignment, [scaled_bounds(fixed, scale)], scale, 10)
    errors, nodes = alignment.errors[check.tested], check.nodes[check.tested]
    places = np.argsort(errors)[(np.array([0.1, 0.5, 0.98]) * (len(errors) - 1)).astype(int)]
    middles = np.rint(nodes[places] / check.scale).astype(int).tolist()
    boxes = [Box(x, y, x, y).padded(_CLOSE_UP // 2) for x, y in middles]
    titles, close_ups = ("A good place", "A typical place", "One of the worst places"), []
    for title, place, pair in zip(
        titles, places, _compared(fixed, moving, alignment, boxes, check.scale, 4), strict=True
    ):
        x, y = nodes[place] * size
        caption = f"{title}, at x {x:,.0f}, y {y:,.0f}: an error of {errors[place] * size:.2g} {unit}"
        close_ups.append([Picture(pair[0]), Picture(pair[1], caption)])
    figures = [
        ("Tissue that matches", f"{alignment.matched:.0%}"),
        ("Estimated median error", f"{alignment.median_error * size:.2g} {unit}"),
        ("Turned clockwise", f"{round(transform.degrees, 1) + 0:g}°"),
        ("Mirrored", transform.mirrored),
        ("Moving pixels per fixed", f"{transform.zoom:.3g}"),
    ]
    return Section(
        "Alignment",
        "Structures should run unbroken across the checkerboard's squares. The overlay shows what the stains have in "
        "common, with the fixed image in magenta and the moving one in green: a shift leaves coloured fringes.",
        [
            KeyFigures(figures),
            Gallery([Picture(board, "Checkerboard"), Picture(overlay, "Overlay")], columns=2),
            Gallery([pair[row] for row in (0, 1) for pair in close_ups]),
        ],
    )


def _error_map(fixed: Image, alignment: Alignment) -> Section:
    assert alignment.check
    check, (size, unit) = alignment.check, _unit(fixed)
    errors, label = alignment.errors * size, f"Estimated error ({unit})"
    figure, axes = new_figure(title="Error map", x_label=f"x ({unit})", y_label=f"y ({unit})")
    x, y = np.moveaxis(check.nodes, -1, 0) * size
    highest = max(check.scale * size, float(np.nanquantile(errors, 0.99)))
    add_colour_bar(axes, axes.pcolormesh(x, y, errors, vmin=0, vmax=highest, rasterized=True), label)
    axes.set(xlim=(0, fixed.bounds.width * size), ylim=(fixed.bounds.height * size, 0), aspect="equal")
    return Section(
        "Error",
        "Small patches are each sought in the aligned image, as a landmark would be, and the error is how far away one "
        f"fits best. The search ends at {REACH * check.scale * size:.2g} {unit}, which stands for that much or more. "
        "Folds, tears and tissue that differs between the slides show as speckled areas of large errors.",
        [Plot(figure), Plot(histogram(errors[check.tested], label=label, counting="Patches", title="Errors"))],
    )


def _masks(fixed: Image, moving: Image, alignment: Alignment) -> Section:
    pictures = []
    for role, image, tissue in (("Fixed", fixed, alignment.fixed_tissue), ("Moving", moving, alignment.moving_tissue)):
        picture = draw_outlines(_shown(tissue.overview, tissue), tissue.mask, _OUTLINE)
        kind = "brightfield" if tissue.brightfield else "fluorescence"
        size = f"{image.pixel_size:.3g} µm a pixel" if image.pixel_size else "no pixel size"
        caption = f"{role}: {_name(image)}, {kind}, {image.bounds.width:,} × {image.bounds.height:,}, {size}"
        pictures.append(Picture(draw_scale_bar(picture, image.pixel_size, factor=1 / tissue.scale), caption))
    return Section("Tissue", "The images as they came, with their tissue outlined.", [Gallery(pictures, columns=2)])
