"""What some images are, in numbers and in words."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from phenolens.errors import counted, listing
from phenolens.study.records import ImageRecord


@dataclass(frozen=True)
class Contents:
    """A description of some images."""

    images: int
    plates: list[str]
    wells: int
    sites: int
    """The most that any well has."""
    time_points: int
    channels: list[str]
    sizes: list[tuple[int, int]]
    """(width, height) in pixels, the commonest first."""
    pixel_sizes: list[float | None]
    """Microns per pixel; None where it is unknown."""
    z_stacks: int
    """Images whose planes are projected by their maximum."""
    given_masks: int
    sample_columns: list[str]
    simulated: bool

    @classmethod
    def of(cls, records: Sequence[ImageRecord]) -> "Contents":
        pixels = [record.pixels for record in records if record.pixels]
        fields = {(record.plate, record.well, record.site) for record in records if record.well}
        sites = Counter((plate, well) for plate, well, _ in fields)
        return cls(
            images=len(records),
            plates=list(dict.fromkeys(record.plate for record in records if record.plate)),
            wells=len(sites),
            sites=max(sites.values(), default=0),
            time_points=len({record.time for record in records if record.time}),
            channels=list(dict.fromkeys(name for record in records for name in record.channels)),
            sizes=[size for size, _ in Counter((each.width, each.height) for each in pixels).most_common()],
            pixel_sizes=list(dict.fromkeys(each.size for each in pixels)),
            z_stacks=sum(each.z_planes > 1 for each in pixels),
            given_masks=sum(bool(record.given_masks) for record in records),
            sample_columns=list(dict.fromkeys(name for record in records for name in record.samples)),
            simulated=any(each.simulated for each in pixels),
        )

    def facts(self) -> dict[str, str]:
        """In words, by heading, leaving out what does not apply."""
        sizes = listing((f"{width:,} x {height:,}" for width, height in self.sizes), most=3)
        scales = (f"{size:.4g} µm" if size else "unknown, so sizes are in pixels" for size in self.pixel_sizes)
        facts = {
            "Images": f"{self.images:,}" + (f" ({sizes} px)" if self.sizes else " (cell tables, no pixels)"),
            "Plates": self.plates and f"{len(self.plates):,} ({listing(self.plates)})",
            "Wells": self.wells
            and f"{self.wells:,}, with {'up to ' * (self.sites > 1)}{counted(self.sites, 'site')} each",
            "Channels": self.channels and f"{len(self.channels)} ({listing(self.channels, most=60)})",
            "Pixel size": listing(scales, most=3),
            "Z-stacks": self.z_stacks and f"{counted(self.z_stacks, 'image')}, projected by their maximum",
            "Time points": self.time_points > 1 and f"{self.time_points:,}, kept apart as separate images",
            "Given masks": self.given_masks and f"for {counted(self.given_masks, 'image')}, used as they are",
            "Sample data": listing(self.sample_columns, most=20),
            "Origin": self.simulated and "simulated by Phenolens",
        }
        return {heading: str(text) for heading, text in facts.items() if text}
