"""Inputs of real size that are cheap to make, because they repeat a little simulated material."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import tifffile
from imagecodecs import deflate_encode

from phenolens import Study
from phenolens.formats.images import write_mask_tiff
from phenolens.simulate import Plate, Tissue
from phenolens.study.study import Change
from phenolens.wells import parse_well

TILE = 512
_LEVELS = 6
_SIMULATED_FIELDS = 48


def write_slide(image: Path, mask: Path, block: Tissue, repeats: int) -> None:
    """A square of `repeats` blocks a side, in zlib tiles, whose labels are offset from block to block.

    The file holds each channel's tile once, and every place points to it. A reader still decodes them all.
    """
    pixels, labels, side = block.render(), block.masks()[1], TILE * repeats
    with tifffile.TiffWriter(image, bigtiff=True, ome=True) as writer:
        for level in range(_LEVELS):
            step = 1 << level
            small = pixels.reshape(len(pixels), TILE // step, step, TILE // step, step).mean(axis=(2, 4))
            tiles = [
                deflate_encode(np.tile(plane, (step, step)).astype(np.uint16).tobytes(), level=1) for plane in small
            ]
            others = [b""] * ((-(-(side >> level) // TILE)) ** 2 - 1)
            first = {"subifds": _LEVELS - 1, "metadata": {"axes": "CYX", "Channel": {"Name": list(block.channels)}}}
            writer.write(
                (each for tile in tiles for each in (tile, *others)),
                shape=(len(pixels), side >> level, side >> level),
                dtype=np.uint16,
                tile=(TILE, TILE),
                compression="zlib",
                photometric="minisblack",
                **({"subfiletype": 1, "metadata": None} if level else first),
            )
    with tifffile.TiffFile(image, mode="r+", is_ome=False) as file:
        for page in (each for top in file.pages for each in (top, *top.pages)):
            for tag in (page.tags["TileOffsets"], page.tags["TileByteCounts"]):
                tag.overwrite(tag.value[:1] * len(tag.value))

    def offset_labels(box):
        return np.where(labels, labels + (box.top // TILE * repeats + box.left // TILE) * len(block.truth), 0)

    write_mask_tiff(mask, offset_labels, side, side)


def write_plate(folder: Path, *, wells: int = 384, sites: int = 4, size: int = 1080, seed: int = 0) -> Plate:
    """Uncompressed fields under Opera Phenix's names in `folder/plate`, and `platemap.csv`.

    A few fields are simulated, and the others are their turns and mirror images, a few grey levels brighter.
    """
    plate = Plate("plate", wells=wells, sites=sites, size=size, seed=seed)
    layout = plate.plate_map
    simulated = min(wells, _SIMULATED_FIELDS)
    sources = np.arange(wells) % simulated
    (folder / "plate").mkdir(parents=True, exist_ok=True)
    for source in range(simulated):
        pixels = plate.render(layout["well"][source], site=1)
        fields = [(well, site) for well in layout["well"].filter(sources == source) for site in range(1, sites + 1)]
        for copy, (name, site) in enumerate(fields):
            turned = np.rot90(pixels[:, ::-1] if copy & 4 else pixels, copy % 4, axes=(1, 2))
            well = parse_well(name)
            for channel, plane in enumerate(turned, start=1):
                file = f"r{well.row:02}c{well.column:02}f{site:02}p01-ch{channel}sk1fk1fl1.tiff"
                tifffile.imwrite(folder / "plate" / file, plane + np.uint16(copy // 8))
    layout[sources].with_columns(layout["well"]).write_csv(folder / "platemap.csv")
    return plate


def copy_study(source: Path, target: Path) -> Path:
    """All but the catalogue is hard-linked, since those files never change, and a plate's take 9 GB."""
    shutil.copytree(source, target, copy_function=os.link, ignore=shutil.ignore_patterns("study.sqlite"))
    shutil.copy(source / "study.sqlite", target)
    return target


def repeat_study(source: Path, target: Path, times: int) -> None:
    """A copy in which each image stands `times` times, under new plates' and images' names, with the same files.

    Each repeat has them in a folder of its own, which is a symbolic link. The rows are copied in SQL, as it is quick.
    """
    copy_study(source, target)
    folders = target.with_name(f"{target.name}-images").absolute()
    folders.mkdir(exist_ok=True)
    first = Study(source).images()[0].source.paths[0].parent
    with closing(sqlite3.connect(target / "study.sqlite")) as database, database:
        database.executescript(
            "CREATE TEMP TABLE own AS SELECT * FROM images; CREATE TEMP TABLE done AS SELECT * FROM current"
        )
        for copy in range(1, times):
            (folder := folders / str(copy)).unlink(missing_ok=True)
            folder.symlink_to(first)
            named = {"start": f"{copy}_", "folder": str(folder), "relative": f"../{folders.name}/{copy}"}
            database.execute(
                "INSERT INTO images SELECT :start || name, :start || plate, well, site, time, channels, samples,"
                " pixels, json_set(links, '$.image.folder', :folder, '$.image.relative', :relative) FROM own",
                named,
            )
            database.execute("INSERT INTO current SELECT :start || image, kind, fingerprint FROM done", named)
    Study(target).apply(Change())
