"""Telling from their names whether a folder's files are channels or separate images."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from phenolens.imaging.stains import nuclear_channel

Split = list[tuple[str, str]]
"""The field and the channel of each file. The field is empty where the folder itself is the field."""

_BOUNDARY = re.compile(r"([\s_.-]+|(?<=\d)(?=(?:ch|c|w)\d+$))", re.IGNORECASE)
_NUMBERED = re.compile(r"(channel|chan|ch|c|w)[ _-]?\d{1,3}", re.IGNORECASE)
_STAIN = re.compile(
    r"(?<![a-z0-9])("
    r"e?[gcyrb]fp|fitc|tritc|cy[2357]|mcherry|tdtomato|(tx|texas ?)red|(af|alexa ?|opal ?|atto ?)\d{3}"
    r"|red|green|blue|brightfield|phase|dic|phalloidin|actin|tubulin|mito|agp|cyto|membrane"
    r"|cd[1-9]\d{0,2}[a-z]{0,2}|ki-?67|foxp3|pd-?l?1|(pan-?)?(ck|krt)\d{0,2}|(pan-?)?keratin|e-?cad(herin)?"
    r"|a?sma|vim(entin)?|hla-?[a-z]*|her2|gfap|iba1|neun|collagen"
    r")(?![a-z0-9])",
    re.IGNORECASE,
)


def split_channels(
    stems: Sequence[str], *, channel_names: Sequence[str] | None = None, nuclei: str | None = None
) -> Split | None:
    """How these names divide into fields and channels, or None if nothing says that they do.

    >>> split_channels(["a_DAPI", "a_GFP", "b_DAPI", "b_GFP"])
    [('a', 'DAPI'), ('a', 'GFP'), ('b', 'DAPI'), ('b', 'GFP')]
    >>> split_channels(["CD3", "HH3"]), split_channels(["img_001", "img_002"])
    ([('', 'CD3'), ('', 'HH3')], None)
    """
    believable = []
    for split in _splits(stems):
        fields = defaultdict(set)
        for field, channel in split:
            fields[field].add(channel)
        channels = sorted(set().union(*fields.values()))
        complete = sum(len(channels) for held in fields.values() if len(held) == len(channels))
        if len(channels) < 2 or 2 * complete < len(stems) or not all(channels):
            continue
        counted = len(channel_names or ()) == len(stems) == len(channels)
        if counted or _are_channels(channels, channel_names, nuclei):
            believable.append(((-len(fields), sum(map(len, channels))), split))
    return min(believable)[1] if believable else None


def _splits(stems: Sequence[str]) -> Iterator[Split]:
    """Every way to take a run of words as the channel, with the same number before it and after it in all."""
    pieces = [_BOUNDARY.split(stem) for stem in stems]  # Words, with the separators between them.
    fewest = min(len(piece) for piece in pieces) // 2 + 1
    for before in range(fewest):
        for after in range(fewest - before):
            yield [_cut(piece, 2 * before, len(piece) - 2 * after) for piece in pieces]


def _cut(pieces: list[str], start: int, stop: int) -> tuple[str, str]:
    field = pieces[: start - 1] + pieces[stop:] if start else pieces[stop + 1 :]
    return "".join(field), "".join(pieces[start:stop])


def _are_channels(labels: list[str], channel_names: Sequence[str] | None, nuclei: str | None) -> bool:
    folded = {label.casefold() for label in labels}
    if (nuclei or "").casefold() in folded and not (nuclei or "").isdecimal():
        return True
    if folded == {name.casefold() for name in channel_names or ()}:
        return True
    numbered = [_NUMBERED.fullmatch(label) for label in labels]
    if all(numbered):
        return len({match[1].lower() for match in numbered if match}) == 1
    stains = [_stain(label) for label in labels]
    if len(set(stains)) == 1:  # None has a stain, or all have the same one.
        return False
    series = Counter(re.sub(r"\d+", "", label) for label, stain in zip(labels, stains, strict=True) if not stain)
    if any(count > max(2, len(labels) / 2) for count in series.values()):
        return False
    return "nuclear" in stains or len(set(stains) - {None}) >= max(2, len(labels) / 5)


def _stain(label: str) -> str | None:
    if nuclear_channel([label]):
        return "nuclear"
    match = _STAIN.search(label)
    return match[1].casefold() if match else None
