"""What an imager's index says about a plate: Harmony's Index XML, and Yokogawa's .mlf, .mrf and .mes files."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from xml.etree.ElementTree import Element

from phenolens.errors import InputError, Problem, counted, listing
from phenolens.formats.images.calibration import microns
from phenolens.formats.images.failures import reading
from phenolens.formats.xml import read_xml
from phenolens.wells import well_at

INDEXES = ("Index.xml", "Index.idx.xml", "Index.ref.xml", "index.xml", "MeasurementData.mlf")
_NUMBERED_CHANNEL = re.compile(r"(?:ch|c)0*(\d+)(.*)", re.IGNORECASE)


@dataclass
class Sidecar:
    """Channels go by their numbers, as text."""

    path: Path
    plate: str | None = None
    names: dict[str, str] = field(default_factory=dict)
    pixel_sizes: dict[str, float | None] = field(default_factory=dict)
    files: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """Those of each field, by its well and site. The name of a picture that failed is empty."""

    def named(self, channel: str) -> str:
        """The name of a channel that files call `ch2` or `C02`."""
        match = _NUMBERED_CHANNEL.fullmatch(channel)
        return self.names[match[1]] + match[2] if match and match[1] in self.names else channel

    def pixel_size(self, channels: Sequence[str]) -> float | None:
        """That of these channels, if they agree."""
        matches = filter(None, map(_NUMBERED_CHANNEL.fullmatch, channels))
        sizes = {self.pixel_sizes.get(match[1]) for match in matches}
        return sizes.pop() if len(sizes) == 1 else None

    def lists_any(self, names: Collection[str]) -> bool:
        return any(PureWindowsPath(file).name in names for files in self.files.values() for file in files)

    def gaps(self, present: Collection[str]) -> list[Problem]:
        """The fields whose files are neither among the `present` names nor on disk, such as those that failed focus."""
        lacking = defaultdict(list)
        for place, files in self.files.items():
            unseen = [file for file in files if PureWindowsPath(file).name not in present]
            if absent := sum(not (self.path.parent / file).is_file() for file in unseen):
                lacking["no file" if absent == len(files) else "only some of their files"].append(place)
        return [
            Problem(str(self.path), f"lists {counted(len(places), 'field')} with {what}: {listing(places, 24)}")
            for what, places in lacking.items()
        ]

    def list_file(self, row: str | None, column: str | None, site: str | None, name: str | None) -> None:
        self.files[f"{well_at(row or '', column or '')} s{site}"].append((name or "").strip())


def is_index(path: Path) -> bool:
    """Whether this is one of the files of an index, which stands for the folder that it lies in."""
    return path.name in INDEXES or path.name == "MeasurementDetail.mrf"


def find_index(*folders: Path) -> Path | None:
    return next((folder / name for folder in folders for name in INDEXES if (folder / name).is_file()), None)


def read_sidecar(path: Path) -> Sidecar:
    with reading(path):
        return _yokogawa(path) if path.suffix == ".mlf" else _harmony(path)


def without_images(path: Path) -> InputError:
    """The refusal of an index that was copied alone."""
    sidecar = read_sidecar(path)
    return InputError(
        f"{path} lists {counted(sum(map(len, sidecar.files.values())), 'image file')} of plate {sidecar.plate}, "
        "but none is beside it. Copy the whole export."
    )


def _harmony(path: Path) -> Sidecar:
    """Up to version 5 each image describes its channel; later, a map does so once."""
    sidecar = Sidecar(path)

    def describe(element: Element, number: str | None) -> None:
        if number and (name := element.findtext("ChannelName", "").strip()):
            sidecar.names[number] = name
        if number and (across := element.find("ImageResolutionX")) is not None:
            sidecar.pixel_sizes[number] = microns(across.text, element.findtext("ImageResolutionY"), across.get("Unit"))

    def take_image(image: Element) -> None:
        if len(image):  # Wells refer to their images by empty elements of the same name.
            describe(image, image.findtext("ChannelID"))
            sidecar.list_file(*map(image.findtext, ("Row", "Col", "FieldID", "URL")))

    root = read_xml(path, {"Image": take_image, "Entry": lambda entry: describe(entry, entry.get("ChannelID"))})
    sidecar.plate = root.findtext("Plates/Plate/PlateID", "").strip() or None
    return sidecar


def _yokogawa(path: Path) -> Sidecar:
    sidecar = Sidecar(path)

    def take_record(record: Element) -> None:
        name = record.text if record.get("Type") == "IMG" else None  # Otherwise the text is an error's message.
        sidecar.list_file(record.get("Row"), record.get("Column"), record.get("FieldIndex"), name)

    read_xml(path, {"MeasurementRecord": take_record})
    if not (beside := path.with_name("MeasurementDetail.mrf")).is_file():
        return sidecar
    with reading(beside):
        detail = read_xml(beside)
    sidecar.plate = next((plate.get("Name") for plate in detail.iter("MeasurementSamplePlate")), None)
    for channel in detail.iter("MeasurementChannel"):
        sides = channel.get("HorizontalPixelDimension"), channel.get("VerticalPixelDimension")
        sidecar.pixel_sizes[channel.get("Ch", "")] = microns(*sides, "um")
    if (settings := path.parent / PureWindowsPath(detail.get("MeasurementSettingFileName", "")).name).is_file():
        with reading(settings):
            channels = read_xml(settings).findall("ChannelList/Channel")
        sidecar.names = {each.get("Ch", ""): name for each in channels if (name := each.get("Target", "").strip())}
    return sidecar
