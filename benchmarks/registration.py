"""Registration: error on landmarks, on a warped copy and on unrelated slides; time and memory on a large slide.

python benchmarks/registration.py accuracy DATA
python benchmarks/registration.py large [--size 10000] [--folder DIR]
"""

import argparse
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import combinations
from pathlib import Path

import cv2
import numpy as np
import polars as pl
from costs import phenolens

from phenolens.formats.images import open_image, write_ome_tiff
from phenolens.imaging.registration import Transform, estimate, read_warped
from phenolens.imaging.resampling import ArrayImage, read_scaled
from phenolens.imaging.tiling import Box


def known_warp(width: int, height: int, side: int, degrees: float, bend: float, mirror: int = 1) -> Transform:
    """From a square copy's pixels to the original's: turned about the middle, and bent by up to `bend` pixels."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    turn = np.array([[mirror * cos, -sin], [mirror * sin, cos]])
    y, x = np.indices((129, 129)) / 128 * 2 * np.pi
    shifts = bend * np.stack([np.sin(1.5 * y + 1) * np.cos(x), np.sin(1.3 * x + 2) * np.cos(1.2 * y)], axis=-1)
    offset = np.array([width, height]) / 2 - turn @ (side / 2, side / 2)
    return Transform(np.column_stack([turn, offset]), shifts, side / 128)


def landmarks(folder: Path) -> None:
    print("| Fixed | Moving | rTRE before | after | By its own error map | Seconds |\n|---|---|---|---|---|---|")
    errors = []
    for pair in pl.read_csv(folder / "pairs.csv").iter_rows(named=True):
        stems = [folder / pair["set"] / pair[role] for role in ("fixed", "moving")]
        here, there = (pl.read_csv(f"{stem}.csv")["X", "Y"].to_numpy()[: pair["n_landmarks"]] for stem in stems)
        start = time.perf_counter()
        with open_image(f"{stems[0]}.jpg") as fixed, open_image(f"{stems[1]}.jpg") as moving:
            found = estimate(fixed, moving)
        moved = found.transform.to_fixed(there)
        seconds, diagonal = time.perf_counter() - start, np.hypot(*fixed.bounds[2:])
        before, after = (np.median(np.linalg.norm(points - here, axis=1)) / diagonal for points in (there, moved))
        errors.append(after)
        figures = f"{before:.4f} | {after:.4f} | {found.median_error / diagonal:.4f} | {seconds:.1f}"
        print(f"| {pair['fixed']} | {pair['moving']} | {figures} |")
    low, high = np.quantile(np.median(np.random.default_rng(0).choice(errors, (5000, 11)), axis=1), [0.025, 0.975])
    print(f"Median {np.median(errors):.4f} ({low:.4f} to {high:.4f}), of the lung pairs {np.median(errors[:10]):.4f}")


def warped_copy(path: Path) -> None:
    with open_image(path) as slide:
        side = round(1.1 * max(slide.bounds[2:]))
        for degrees, mirror in ((37, 1), (200, -1)):
            warp = known_warp(*slide.bounds[2:], side, degrees, 30, mirror)
            copy = read_warped(slide, warp, Box(0, 0, side, side), fill=245)
            found = estimate(slide, ArrayImage((255 * (np.arange(256) / 255) ** 0.6).astype(np.uint8)[copy[[2, 0, 1]]]))
            points = np.random.default_rng(0).uniform(0, side, (5000, 2))
            points = points[found.fixed_tissue.at(*warp.to_moving(points).T)]
            errors = np.linalg.norm(found.transform.to_fixed(points) - warp.to_moving(points), axis=1)
            median, far = np.quantile(errors, [0.5, 0.95])
            print(f"Copy at {degrees}°, mirror {mirror < 0}: median {median:.2f} px, 95th percentile {far:.2f} px")


def unrelated(folder: Path) -> None:
    """Four tissues against each other, and two halves of each."""
    images = []
    for name, scale in (
        ("wsi-formats/CMU-1-Small-Region.svs", 3),
        ("wsi-formats/small_dicom.dcm", 4),
        ("registration-landmarks/rat-kidney/Rat-Kidney_PanCytokeratin.jpg", 1),
        ("registration-landmarks/lung-lesion_3/29-041-Izd2-w35-Ki67-7-les3.jpg", 1),
    ):
        with open_image(folder / name) as image:
            images.append(read_scaled(image, scale=scale))
    pairs = [*combinations(images, 2), *(np.array_split(image, 2, axis=1) for image in images)]
    failed = sum(bool(estimate(*map(ArrayImage, pair)).failure) for pair in pairs)
    print(f"Unrelated pairs reported as failures: {failed} of {len(pairs)}")


def write_pattern(path: Path, size: int, warp: Transform, colour: tuple[float, float, float]) -> None:
    """An oval of random structure at every scale: the sum of three tiled textures whose periods never line up."""
    rng = np.random.default_rng(0)
    textures = []
    for step in (2, 23, size / 300):
        noise = np.tile(rng.standard_normal((499, 499), np.float32), (2, 2))
        smooth = sum(sigma * cv2.GaussianBlur(noise, (0, 0), sigma) for sigma in (1.5, 4))[250:749, 250:749]
        textures.append((step, smooth / smooth.std()))
    colours = (244 * 10 ** -np.outer(colour, np.arange(16) / 15)).astype(np.uint8)

    @lru_cache(maxsize=1)
    def stain(box: Box) -> np.ndarray:
        x, y = (along.astype(np.float32) for along in warp.positions(box))
        inside = (x / size - 0.5) ** 2 / 0.2 + (y / size - 0.5) ** 2 / 0.15 < 1
        if not inside.any():
            return np.zeros(x.shape, np.uint8)
        total = sum(
            cv2.remap(one, x / step % 499, y / step % 499, 1, borderMode=cv2.BORDER_WRAP) for step, one in textures
        )
        return (7 + 2 * total).clip(1, 15).astype(np.uint8) * inside

    write_ome_tiff(
        path,
        lambda box, channel: colours[channel].take(stain(box)),
        width=size,
        height=size,
        channels=("Red", "Green", "Blue"),
        dtype=np.uint8,
        pixel_size=0.5,
        simulated=True,
        rgb=True,
    )


def large(size: int, parent: Path | None) -> None:
    with tempfile.TemporaryDirectory(dir=parent) as name, ThreadPoolExecutor(2) as pool:
        fixed, moving, points, out = (Path(name, part) for part in ("a.ome.tif", "b.ome.tif", "points.csv", "out"))
        warp = known_warp(size, size, size, 37, size / 400)
        list(
            pool.map(
                write_pattern, (fixed, moving), (size, size), (Transform(), warp), ((0.3, 0.8, 0.4), (0.3, 0.4, 0.6))
            )
        )
        given = np.random.default_rng(0).uniform(0.25 * size, 0.75 * size, (2000, 2))
        pl.DataFrame(given, ["X", "Y"], orient="row").write_csv(points)
        cost = phenolens("register", fixed, moving, "--points", points, "-o", out)
        errors = np.linalg.norm(pl.read_csv(out / "points.csv").to_numpy() - warp.to_moving(given), axis=1)
    print(
        f"{size:,} x {size:,}: {cost.wall:.0f} s, {cost.cpu:.0f} CPU-s, {cost.megabytes:,.0f} MB; "
        f"median error {np.median(errors):.2f} px, 95th percentile {np.quantile(errors, 0.95):.2f} px."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=("accuracy", "large"))
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--size", type=int, default=10_000)
    parser.add_argument("--folder", type=Path, help="Where the large slides are written.")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    if arguments.what == "large":
        large(arguments.size, arguments.folder)
    else:
        landmarks(arguments.data / "pathology/registration-landmarks")
        warped_copy(arguments.data / "pathology/wsi-formats/CMU-1-Small-Region.svs")
        unrelated(arguments.data / "pathology")
