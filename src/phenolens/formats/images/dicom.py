"""DICOM slides. OpenSlide joins the files of a series; a file that it refuses is read by itself, with pydicom."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import lru_cache
from math import ceil
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, dcmread, encaps, uid

from phenolens.errors import InputError
from phenolens.formats.images import scanned
from phenolens.formats.images.calibration import microns
from phenolens.formats.images.failures import cut_short, damaged
from phenolens.formats.images.image import Level, Series, Source
from phenolens.formats.images.planes import Channel, ChunkedPlane, Contents, Decoder, rgb_channels

SIDE_PICTURES = {"LABEL", "OVERVIEW", "THUMBNAIL"}
# The tag, type and length of the pixel data, and the tag and length of each item within it.
PIXELS_TAG, PIXELS_HEADER, ITEM_HEADER = b"\xe0\x7f\x10\x00", 12, 8
SEAMS = 16
CLEARLY_SMOOTHER = 0.8


def series(path: Path) -> list[Series]:
    """The files of a slide all give that of its full resolution."""
    if _is_conformant(path):
        files = {path, *(file for file in path.parent.iterdir() if file.suffix == path.suffix and file.is_file())}
        members = [file for file in files if _membership(file)[0] == _membership(path)[0]]
        return [Series(Source.of(min(members, key=lambda file: (-_membership(file)[1], file))))]
    if SIDE_PICTURES.intersection(dcmread(path, stop_before_pixels=True).get("ImageType") or ()):
        raise InputError(f"{path} is a slide's label or overview. Give the files of the scan itself.")
    return [Series(Source.of(path))]


def contents(path: Path, series: int, time: int) -> Contents | None:
    if series or time:
        return None
    with suppress(InputError):
        return scanned.contents(path, 0, 0)
    with path.open("rb") as file:
        header = dcmread(file, stop_before_pixels=True)
        plane = FramePlane(path, header, file.tell())
    rgb = header.SamplesPerPixel == 3
    return Contents(rgb_channels([plane]) if rgb else [Channel(None, ((plane,),))], _pixel_size(header), rgb)


def _is_conformant(path: Path) -> bool:
    with suppress(InputError):
        return bool(scanned.series(path))
    return False


def _membership(path: Path) -> tuple[object, int]:
    return _series_and_width(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=4096)
def _series_and_width(path: Path, _modified: int) -> tuple[object, int]:
    try:
        header = dcmread(path, stop_before_pixels=True)
        scan = not SIDE_PICTURES.intersection(header.ImageType)
        # Taken raw, as pydicom warns of the overlong ids that converters write.
        return header.get_item("SeriesInstanceUID").value, header.TotalPixelMatrixColumns if scan else 0
    except Exception:  # A neighbour's fault is reported when it is opened itself.
        return path, 0


def _pixel_size(header: Dataset) -> float | None:
    shared = (header.get("SharedFunctionalGroupsSequence") or [header])[0]
    down, across = (shared.get("PixelMeasuresSequence") or [header])[0].get("PixelSpacing") or (None, None)
    return microns(across, down, "mm")


class FramePlane(ChunkedPlane):
    """Frames that tile one plane, each stored raw or as one JPEG or JPEG 2000."""

    def __init__(self, path: Path, header: Dataset, start: int) -> None:
        tile = header.Columns, header.Rows
        size = header.get("TotalPixelMatrixColumns", tile[0]), header.get("TotalPixelMatrixRows", tile[1])
        dtype = f"<{'i' if header.PixelRepresentation else 'u'}{ceil(header.BitsAllocated / 8)}"
        super().__init__(path, Level(*size, *tile), dtype)
        self._header = header
        rows, columns = ceil(size[1] / tile[1]), ceil(size[0] / tile[0])
        self._codec = self._chosen_codec()
        self._spans = self._frame_spans(start)
        places = _stated_places(header)
        if len(self._spans) != (len(set(places)) if places else rows * columns):
            raise self._unreadable(f"{len(self._spans):,} frames for one plane of {columns} × {rows} tiles")
        if not places:
            stated = header.get("DimensionOrganizationType") == "TILED_FULL" or 1 in (rows, columns)
            places = [(row, column) for row in range(rows) for column in range(columns)]
            if not stated and self._runs_down(rows, columns):
                places.sort(key=lambda place: place[::-1])
        self._frames = {place: frame for frame, place in enumerate(places)}

    def decoder(self) -> AbstractContextManager[Decoder]:
        return nullcontext(self._decode)

    def _decode(self, row: int, column: int) -> NDArray[Any]:
        if (row, column) in self._frames:
            return self._frame(self._frames[row, column])
        samples = self._header.SamplesPerPixel
        return np.full((self.level.chunk_height, self.level.chunk_width, samples), 255 * (samples == 3), self.dtype)

    def _frame(self, index: int) -> NDArray[Any]:
        offset, count = self._spans[index]
        with self.path.open("rb") as file:
            file.seek(offset)
            return np.atleast_3d(self._codec(file.read(count)))

    def _chosen_codec(self) -> Callable[[bytes], NDArray[Any]]:
        header = self._header
        syntax, colours = header.file_meta.TransferSyntaxUID, header.PhotometricInterpretation
        if syntax in uid.JPEG2000TransferSyntaxes and colours != "YBR_FULL":
            return imagecodecs.jpeg2k_decode
        if syntax == uid.JPEGBaseline8Bit:
            # A JFIF marker means YCbCr whatever the header says. Aperio's tiles have none, and are RGB.
            return lambda coded: imagecodecs.jpeg8_decode(
                coded, colorspace="RGB" if colours == "RGB" and coded[6:10] != b"JFIF" else None
            )
        plain = colours in ("RGB", "MONOCHROME2") and not header.get("PlanarConfiguration")
        if syntax == uid.ExplicitVRLittleEndian and plain:
            return lambda stored: np.frombuffer(stored, self.dtype).reshape(header.Rows, header.Columns, -1)
        raise self._unreadable(f"{colours} pixels stored as {syntax.name}")

    def _frame_spans(self, start: int) -> list[tuple[int, int]]:
        """Where each frame starts in the file, and its length."""
        header, spans = self._header, []
        with self.path.open("rb") as file:
            file.seek(start)
            if not file.read(PIXELS_HEADER).startswith(PIXELS_TAG):
                raise damaged(self.path, "it has no pixels")
            if header.file_meta.TransferSyntaxUID.is_encapsulated:
                encaps.parse_basic_offsets(file)
                for offset in encaps.parse_fragments(file)[1]:
                    file.seek(offset + 4)
                    spans.append((offset + ITEM_HEADER, int.from_bytes(file.read(4), "little")))
            else:
                count = header.Rows * header.Columns * header.SamplesPerPixel * self.dtype.itemsize
                frames = min(int(header.get("NumberOfFrames", 1)), ceil(self.path.stat().st_size / count))
                spans = [(file.tell() + frame * count, count) for frame in range(frames)]
        if len(spans) < int(header.get("NumberOfFrames", 1)) or sum(spans[-1]) > self.path.stat().st_size:
            raise cut_short(self.path)
        return spans

    def _runs_down(self, rows: int, columns: int) -> bool:
        """Whether each frame lies below the one before, not beside it, judged by the seams of the fullest frames."""
        lengths = [count for _, count in self._spans]
        beside, below = [], []
        for index in 1 + np.argsort(np.minimum(lengths[:-1], lengths[1:]), kind="stable")[-SEAMS:]:
            before, frame = self._frame(index - 1), self._frame(index)
            # A frame that would start a new row or column has no seam with the one before.
            beside += [_step(before[:, -1], frame[:, 0])] if index % columns else []
            below += [_step(before[-1], frame[0])] if index % rows else []
        across, down = (sum(steps) / max(len(steps), 1) for steps in (beside, below))
        if not (beside and below and min(across, down) < CLEARLY_SMOOTHER * max(across, down)):
            raise self._unreadable("frames whose order is neither stated nor plain from their edges")
        return down < across

    def _unreadable(self, what: str) -> InputError:
        return InputError(f"{self.path} has {what}, which Phenolens cannot read. Export the slide as OME-TIFF.")


def _stated_places(header: Dataset) -> list[tuple[int, int]]:
    """The row and column of each frame; none if they are not given, or lie off the grid."""
    groups: Sequence[Dataset] = header.get("PerFrameFunctionalGroupsSequence") or ()
    positions = [group.PlanePositionSlideSequence[0] for group in groups if "PlanePositionSlideSequence" in group]
    rows = [divmod(each.RowPositionInTotalImagePixelMatrix - 1, header.Rows) for each in positions]
    columns = [divmod(each.ColumnPositionInTotalImagePixelMatrix - 1, header.Columns) for each in positions]
    if any(rest for _, rest in rows + columns):
        return []
    return [(row, column) for (row, _), (column, _) in zip(rows, columns, strict=True)]


def _step(edge: NDArray[Any], other: NDArray[Any]) -> float:
    shared = min(len(edge), len(other))
    return float(np.abs(edge[:shared].astype(float) - other[:shared]).mean())
