"""The deciding cells: as pictures where there are pixels, and by their features where those have names."""

from collections.abc import Iterator, Sequence

import numpy as np

from phenolens.columns import IMAGE
from phenolens.diagnosis.cohort import Cohort
from phenolens.learning.bags.bags import Bags, Floats, Positions
from phenolens.learning.classifier import Scaling
from phenolens.learning.fitting import tamed
from phenolens.phenotyping.pixels.cutting import Cutter
from phenolens.phenotyping.pixels.framing import Framing
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.report import Block, Gallery, Table, composite, display_range, enlarge
from phenolens.report.pictures import Rgb

_ACROSS = 8
_OF_A_PATIENT = 3
_SHOWN_SIDE = 128
_MOST_CHANNELS = 4
_CHANNEL_WORDS = ("blue", "green", "magenta", "orange")
_MOST_FEATURES = 10


def deciding_cells(rows: Bags, scores: Floats, among: Positions, count: int) -> Positions:
    """The places of the highest scores in the bags `among`, best first. No patient fills the gallery alone."""
    most = max(_OF_A_PATIENT, -(-count // len(among)))
    parts = rows.holding(scores).parts()
    best = np.concatenate([rows.starts[bag] + np.argsort(-parts[bag], kind="stable")[:most] for bag in among])
    return np.asarray(best[np.argsort(-scores[best], kind="stable")[:count]])


def deciding_galleries(
    now: Snapshot, cohort: Cohort, rows: Bags, cells: Floats, seen: Framing | None
) -> Iterator[Block]:
    """`cells` are the scores of (rows, classes), and `seen` says how the model saw them, if it saw pixels."""
    patients = rows.to_cells(np.array(cohort.patients.names))
    for code in cohort.diseases:
        scores, title = cells[:, code], cohort.title(code)
        own, others = np.flatnonzero(cohort.truth == code), np.flatnonzero(cohort.truth != code)
        highest = deciding_cells(rows, scores, own, 2 * _ACROSS)
        lowness = -scores
        lowness[highest] = -np.inf  # Where scores tie, the same cells would be shown as the lowest too.
        groups = {
            f"The highest scores among patients labelled {title}": highest,
            "The lowest among the same patients": deciding_cells(rows, lowness, own, _ACROSS),
            "The highest among the other patients": deciding_cells(rows, scores, others, _ACROSS),
        }
        places = np.concatenate(list(groups.values()))
        addresses = dict(zip(places.tolist(), now.cells.addresses(rows.values[places]), strict=True))
        channels = {now.cells.records[each.image].channels for each in addresses.values()}
        if () in channels or not (seen or len(channels) == 1):
            caption, best = next(iter(groups.items()))
            listed = [(str(patients[at]), addresses[at].image, str(addresses[at].label), scores[at]) for at in best]
            yield Table(["Patient", "Image", "Cell", "Score"], listed, f"{caption}.")
            continue
        painted, key = _painted(now, rows.values[places], seen)
        pictures = dict(zip(places.tolist(), painted, strict=True))
        for caption, chosen in groups.items():
            captioned = [(pictures[at], f"{patients[at]}: {scores[at]:.2f}") for at in chosen]
            yield Gallery(captioned, f"{caption}.{key}", _ACROSS)


def _painted(now: Snapshot, rows: Positions, seen: Framing | None) -> tuple[list[Rgb], str]:
    """The cells on one scale of brightness, and which channel has which colour."""
    framing = Framing.of(now.cells, np.sort(rows), seen.channels if seen else ())
    images = now.cells.column(IMAGE).gather(rows)
    cut = [Cutter.of(now.cells, image, rows[[at]], framing).pictures()[0] for at, image in enumerate(images)]
    pixels, key = np.stack(cut)[:, :_MOST_CHANNELS], ""
    if framing.rgb:
        painted = [composite(each, [(255, 0, 0), (0, 255, 0), (0, 0, 255)], [(0, pixels.max())] * 3) for each in pixels]
    else:
        ranges = [display_range(channel) for channel in pixels.swapaxes(0, 1)]
        painted = [composite(each, ranges=ranges) for each in pixels]
        colours = [f"{name} is {colour}" for name, colour in zip(framing.channels, _CHANNEL_WORDS, strict=False)]
        key = f" {', '.join(colours)}." * (len(colours) > 1)
    return [enlarge(each, max(_SHOWN_SIDE // framing.size, 1)) for each in painted], key


def telling_features(bags: Bags, features: Sequence[str], scores: Floats, title: str) -> Table:
    """Those that correlate most with the cells' scores for the disease `title`."""
    scaled = tamed(Scaling.fit(bags.values).apply(bags.values))
    spreads = scaled.std(axis=0) * scores.std() * len(scores)
    correlations = (scores - scores.mean()).astype(np.float32) @ scaled / np.where(spreads > 0, spreads, np.inf)
    best = np.argsort(-np.abs(correlations), kind="stable")[:_MOST_FEATURES]
    listed = [(features[at], round(float(correlations[at]), 2)) for at in best]
    return Table(["Feature", "Correlation"], listed, f"The features that go most with the cells' score for {title}.")
