"""The stated limits on what comes in. Each is well above real use; `docs/limits.md` lists them."""

import re
from dataclasses import dataclass
from itertools import accumulate

from phenolens.errors import InputError


@dataclass(frozen=True)
class Limit:
    most: int
    what: str
    """What is counted, in the plural."""
    way_out: str

    def check(self, count: int, where: object) -> None:
        """Refuse `where`, a file or a part of one, if it has too many.

        >>> Limit(2, "columns", "Remove some.").check(3, "cells.csv")
        Traceback (most recent call last):
        phenolens.errors.InputError: cells.csv has more than 2 columns, which is the limit. Remove some.
        """
        if count > self.most:
            raise InputError(self.refusal(where))

    def refusal(self, where: object) -> str:
        return f"{where} has more than {self.most:,} {self.what}, which is the limit. {self.way_out}"


# Tables
COLUMNS = Limit(50_000, "columns", "Check that it has a row for each cell or sample, or remove columns.")
TYPED_ROWS = Limit(1_000_000, "rows", "Check that it is not a table of cells, or split it by plate.")
WORKBOOK_BYTES = Limit(2**30, "bytes once unpacked", "Save the sheet as CSV.")
SHEET_CELLS = Limit(50_000_000, "cells up to its last filled one", "Delete stray cells, or save the sheet as CSV.")

# Shapes, trees and requests
VERTICES = Limit(100_000, "vertices", "Simplify the outline.")
REGION_NAMES = Limit(500, "names of regions", "Give them classes in place of names.")
TREE_DEPTH = Limit(50, "levels of nodes", "Add the node higher up.")
JSON_DEPTH = Limit(200, "levels of nesting", "Export it again.")
REQUEST_BYTES = Limit(32 * 2**20, "bytes", "Give a larger file to the command line.")


_STEPS = bytes.maketrans(b"[{]}", bytes([1, 1, 255, 255]))
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))


def check_nesting(content: bytes, where: object) -> None:
    """Hold JSON to `JSON_DEPTH` without parsing it. Brackets in strings do not count."""
    marks = content.replace(b"\\\\", b"").replace(b'\\"', b"").translate(_STEPS, _NOT_STRUCTURE)
    steps = re.sub(rb'"[^"]*"?', b"", marks)
    JSON_DEPTH.check(max(accumulate(memoryview(steps).cast("b")), default=0), where)


# Images and their metadata
IMAGE_SIDE = Limit(1_000_000, "pixels along one side", "Check that its header is whole, or export it in parts.")
CHANNELS = Limit(2_000, "channels", "If its pages are depths or times, save it as an OME-TIFF with its axes named.")
PLANES = Limit(1_000_000, "planes", "Export its series or time points as separate files.")
CHUNK_BYTES = Limit(2**33, "bytes of pixels that can only be decoded at once", "Save it as a tiled OME-TIFF.")
XML_BYTES = Limit(2**31, "bytes of XML", "Export it again, in parts.")
XML_DEPTH = Limit(100, "levels of nesting in its XML", "Export it again.")
