"""How well illumination is corrected and bad fields are flagged: python benchmarks/quality.py [DATA_FOLDER]"""

import sys
import tempfile
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import polars as pl
from scipy.stats import binomtest

import phenolens
from phenolens.imaging.faults import field_faults
from phenolens.imaging.illumination import fit_shading, survey_light
from phenolens.imaging.quality import field_quality
from phenolens.imaging.tiling import Box, tiles
from phenolens.simulate import Microscope, Plate
from phenolens.simulate.scene import vignette

DATA = Path(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).resolve().parents[2] / "shared" / "data") / "screens"
BBBC013 = DATA / "bbbc013-translocation"
CHANNELS = ("DNA", "ER", "Mito", "GFP")
SEEDS = (10, 11, 12)
FIELD = Box(0, 0, 512, 512)


def shading_left() -> None:
    """Shading is 1 - dimmest / brightest. `Cells` is what their mean intensity would show, offset's error included."""
    print("\n| Cells a field | Offset | Shading | Left in the field, by seed | Left in the cells | Flagged |")
    print("|---|---|---|---|---|---|")
    for cells, (shading, offset) in product((25, 90, 220), ((0.3, 100), (0.3, 0), (0, 100))):
        left, in_cells, flagged = [], [], 0
        for seed in SEEDS:
            plate = Plate(
                channels=CHANNELS, cells=cells, seed=seed, shading=shading, microscope=Microscope(offset=offset)
            )
            surveys, measures, brightness = [], [], []
            for well in plate.truth["well"]:
                pixels = plate.render(well)
                surveys.append([survey_light(plane) for plane in pixels])
                measures.append([field_quality(plane) for plane in pixels])
                if len(brightness) < 4:
                    brightness.append(pixels[:, plate.masks(well)[1] > 0].mean(axis=1) - offset)
            light, found = vignette(FIELD, FIELD, shading), fit_shading(surveys)
            left.append(max(_shading(light / each.light(FIELD)) for each in found))
            levels = zip(found, np.mean(brightness, axis=0), strict=True)
            in_cells.append(max(_shading(each.apply(level * light + offset) - offset) for each, level in levels))
            flagged += sum(map(bool, field_faults(measures, CHANNELS, nuclear="DNA")))
        by_seed = (", ".join(f"{value:.1%}" for value in values) for values in (left, in_cells))
        print(f"| {cells} | {offset} | {shading:.0%} | {' | '.join(by_seed)} | {flagged} of {96 * len(SEEDS)} |")


def few_cells() -> None:
    """Plates of 32 fields and one channel, which say least about their light."""
    field = Box(0, 0, 256, 256)
    lights = {f"vignette, {loss:.0%}": vignette(field, field, loss) for loss in (0, 0.1, 0.3)}
    lights["ramp, 25%"] = np.tile(np.linspace(0.75, 1, 256), (256, 1))
    print("\n| Cells a field | Light | Plates | Left in a cell, median | At most | Worse by over 1% |")
    print("|---|---|---|---|---|---|")
    for cells in (10, 25, 220):
        plates = []
        for seed in SEEDS:
            plate = Plate(size=256, channels=CHANNELS[:3], nucleus_diameter=10, cells=cells, shading=0, seed=seed)
            fields = np.array([plate.render(well) for well in plate.truth["well"]], np.float32) - 100
            plates += [fields[start::3, channel] for start, channel in product(range(3), range(3))]
        for name, light in lights.items():
            found = (fit_shading([[survey_light(plane * light + 100)] for plane in planes])[0] for planes in plates)
            left = np.array([_shading(each.apply(500 * light + 100) - 100) for each in found])
            worse = np.sum(left > _shading(light) + 0.01)
            print(f"| {cells} | {name} | {len(left)} | {np.median(left):.1%} | {left.max():.1%} | {worse} |")


def _shading(light: np.ndarray) -> float:
    return float(1 - light.min() / light.max())


def translocation() -> None:
    print("\n| BBBC013 | Cells | Z' wortmannin | Z' LY294002 | V wortmannin | V LY294002 | Shading in nuclear DNA |")
    print("|---|---|---|---|---|---|---|")
    inputs = phenolens.Inputs(BBBC013 / "images", channels="GFP,DNA", samples=BBBC013 / "BBBC013_platemap.csv")
    nucleus, cytoplasm = (pl.col(f"{name}_Intensity_MeanIntensity_GFP") + 1 / 255 for name in ("Nuclei", "Cytoplasm"))
    dna = pl.col("Nuclei_Intensity_MeanIntensity_DNA")
    for method in ("none", "plate"):
        with tempfile.TemporaryDirectory() as folder:
            settings = phenolens.Settings(illumination=method, segmenter="watershed", features="basic")
            cells = phenolens.run(folder, inputs, settings).study.cells().filter(~pl.col("Metadata_Border"))
        wells = cells.group_by("Metadata_assay", "Metadata_control_type", "Metadata_dose", "Metadata_Well").agg(
            score=(nucleus / cytoplasm).log(2).mean()
        )
        z_primes, v_factors = [], []
        for assay in ("wortmannin", "LY294002"):
            high, low = (
                wells.filter(Metadata_assay=assay, Metadata_control_type=kind)["score"]
                for kind in ("positive", "negative")
            )
            z_primes.append(f"{1 - 3 * (high.std() + low.std()) / (high.mean() - low.mean()):.3f}")
            doses = wells.filter(Metadata_assay=assay).group_by("Metadata_control_type", "Metadata_dose")
            spread = doses.agg(pl.col("score").std())["score"].mean()
            v_factors.append(f"{1 - 6 * spread / (high.mean() - low.mean()):.3f}")
        strips = (
            cells.with_columns(dna / dna.median().over("Metadata_Well"))
            .group_by(pl.col("Metadata_X") // 80)
            .agg(dna.median())
        )
        scores = " | ".join(z_primes + v_factors)
        print(f"| {method} | {len(cells):,} | {scores} | {_shading(strips.to_numpy()[:, 1]):.0%} |")


Fault = Callable[[np.ndarray, np.random.Generator], np.ndarray]


def blurred(sigma: float, *, disc: bool = False, channels: slice = slice(None)) -> Fault:
    """A Gaussian, or a defocused lens's disc with the same spread. The camera's noise comes after the blur."""

    def spoil(field: np.ndarray, random: np.random.Generator) -> np.ndarray:
        radii = np.hypot(*np.ogrid[-3 * sigma : 3 * sigma + 1, -3 * sigma : 3 * sigma + 1])
        kernel = (radii <= 2 * sigma) * 1.0 if disc else np.exp(-0.5 * (radii / sigma) ** 2)
        spoiled = field.astype(np.float32)
        for plane in spoiled[channels]:
            plane[...] = cv2.filter2D(plane, -1, kernel / kernel.sum()) + random.normal(0, 1, plane.shape)
        return spoiled.round().clip(0, 255).astype(np.uint8)

    return spoil


def overexposed(percent: float) -> Fault:
    def spoil(field: np.ndarray, random: np.random.Generator) -> np.ndarray:
        spoiled, channel = field.copy(), random.integers(len(field))
        spoiled[channel] = np.ceil(field[channel] * (255 / np.percentile(field[channel], 100 - percent))).clip(0, 255)
        return spoiled

    return spoil


def debris(field: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A glaring speck on 1% of one channel."""
    spoiled, side = field.copy(), field.shape[1]
    centre = random.integers(side // 8, side * 7 // 8, 2).tolist()
    cv2.circle(spoiled[random.integers(len(field))], centre, round(side * 0.056), 255, -1)
    return spoiled


def real_plates() -> Iterator[tuple[str, np.ndarray, list[str]]]:
    """The flagging rule was set on BBBC013's rows A, C, E and G, so those are left out. DNA comes first."""
    images = BBBC013 / "images"
    wells = [path.name[8:] for path in sorted(images.glob("Channel1*")) if path.stem.split("-")[2] in "BDFH"]
    fields = [[cv2.imread(str(images / f"Channel{number}{well}"), 0) for number in (2, 1)] for well in wells]
    yield "BBBC013, rows B, D, F, H", np.array(fields), ["DNA", "GFP"]
    planes = [cv2.imread(str(path), 0) for path in sorted((DATA / "lincs-fields").rglob("*.png"))]
    wholes = np.reshape(planes, (-1, 5, 1080, 1080))
    parts = [whole[:, *box.slices()] for whole in wholes for box in tiles(Box(0, 0, 1080, 1080), 360)]
    yield "LINCS, 3 fields in ninths", np.array(parts), ["DNA", "2", "3", "4", "5"]


def flags() -> None:
    """Every field is spoiled once in each way, an eighth of the plate at a time."""
    faults: dict[str, Fault] = {
        **{f"Gaussian blur, sigma {sigma}": blurred(sigma) for sigma in (1, 2, 3, 5, 10)},
        **{f"Disc blur, radius {2 * sigma}": blurred(sigma, disc=True) for sigma in (2, 4)},
        "Sigma 3, second channel only": blurred(3, channels=slice(1, 2)),
        **{f"{percent}% saturated": overexposed(percent) for percent in (1, 5)},
        "Debris": debris,
    }
    print("\n| Fields | Fault | Spoiled, flagged (95% interval) | Clean, flagged |\n|---|---|---|---|")
    for (title, fields, channels), (name, spoil) in product(real_plates(), faults.items()):
        random = np.random.default_rng(0)
        clean = [[field_quality(plane) for plane in field] for field in fields]
        found = wrong = 0
        for turn in range(8):
            bad = np.arange(len(fields)) % 8 == turn
            plate = [
                [field_quality(plane) for plane in spoil(field, random)] if is_bad else measures
                for field, measures, is_bad in zip(fields, clean, bad, strict=True)
            ]
            flagged = np.array([bool(each) for each in field_faults(plate, channels, nuclear="DNA")])
            found, wrong = found + int(flagged[bad].sum()), max(wrong, int(flagged[~bad].sum()))
        low, high = binomtest(found, len(fields)).proportion_ci()
        print(f"| {title} | {name} | {found} of {len(fields)} ({low:.0%} to {high:.0%}) | {wrong} |")


if __name__ == "__main__":
    flags()
    translocation()
    shading_left()
    few_cells()
