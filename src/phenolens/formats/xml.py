"""Parsing the XML of images and imagers, within the stated limits."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder, XMLParser

from phenolens import limits
from phenolens.errors import InputError

Records = Mapping[str, Callable[[Element], None]]
_BLOCK = 1 << 16


def parse_xml(text: str, where: Path) -> Element:
    """The root of the XML in the file `where`, with no namespaces in its names. Raises ParseError.

    >>> parse_xml('<a:Plate xmlns:a="urn:x" a:Rows="8"/>', Path("p.xml")).attrib
    {'Rows': '8'}
    """
    limits.XML_BYTES.check(len(text), where)
    parser = XMLParser(target=_Builder(where, {}))
    for start in range(0, len(text), _BLOCK):
        parser.feed(text[start : start + _BLOCK])
    root: Element = parser.close()
    return root


def read_xml(path: Path, records: Records | None = None) -> Element:
    """The same for a file of XML. An element named in `records` is handed over and emptied, to save memory."""
    limits.XML_BYTES.check(path.stat().st_size, path)
    parser = XMLParser(target=_Builder(path, records or {}))
    with path.open("rb") as file:
        while block := file.read(_BLOCK):
            parser.feed(block)
    root: Element = parser.close()
    return root


class _Builder(TreeBuilder):
    def __init__(self, where: Path, records: Records) -> None:
        super().__init__()
        self._where, self._records, self._depth = where, records, 0

    def doctype(self, *_: object) -> None:
        raise InputError(
            f"{self._where} has XML with a document type, whose entities could stand for anything. "
            "No microscope writes one: export it again."
        )

    def start(self, tag: Any, attrs: dict[Any, Any], /) -> Element:
        self._depth += 1
        limits.XML_DEPTH.check(self._depth, self._where)
        return super().start(_local(tag), {_local(name): value for name, value in attrs.items()})

    def end(self, tag: str, /) -> Element:
        self._depth -= 1
        element = super().end(_local(tag))
        if take := self._records.get(element.tag):
            take(element)
            element.clear()
        return element


def _local(name: str) -> str:
    return name.rpartition("}")[2]
