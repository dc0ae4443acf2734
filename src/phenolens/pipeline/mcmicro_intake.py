"""Adding an MCMICRO project: its images, their markers, and the masks and tables of one method."""

from collections.abc import Sequence
from dataclasses import replace

from phenolens.errors import InputError, Problem
from phenolens.formats.discovery import FoundImage
from phenolens.formats.discovery.names import safe_name
from phenolens.formats.images import Source
from phenolens.formats.mcmicro import Project, Sample
from phenolens.formats.tables import read_cell_table, read_markers
from phenolens.pipeline import intake
from phenolens.pipeline.addition import Addition
from phenolens.pipeline.channels import renamed
from phenolens.pipeline.settings import Inputs
from phenolens.pipeline.table_intake import table_path, take_table
from phenolens.study.links import Link
from phenolens.study.records import CELLS, NUCLEI


def take_images(addition: Addition, projects: Sequence[Project], inputs: Inputs) -> dict[str, Sample]:
    """Returns the samples by their images' names. The user's own names and masks stand in for the project's."""
    samples = {}
    for project in projects:
        names = read_markers(project.markers) if project.markers and not inputs.names_channels else None
        for sample in project.samples:
            found = intake.inspect(FoundImage(safe_name(sample.name), Source.of(sample.image.absolute())))
            if isinstance(found, Problem):
                if len(project.samples) == 1:
                    raise InputError(found.reason)
                addition.problems.append(found)
                continue
            (record,) = intake.merge([found], addition.known | addition.records)
            masks = {} if inputs.mask or inputs.nuclei_mask else {CELLS: sample.cells, NUCLEI: sample.nuclei}
            links = record.links | {role: Link.to(Source.of(path.absolute())) for role, path in masks.items() if path}
            channels = renamed(record.channels, names, where=str(sample.image), origin=str(project.markers))
            addition.update([replace(record, channels=channels, links=links)])
            samples[record.name] = sample
        addition.left_out += project.left_out
        addition.read_as("MCMICRO project")
    if projects and not samples:
        raise InputError(addition.problems[-1].reason)
    return samples


def take_tables(addition: Addition, samples: dict[str, Sample], inputs: Inputs) -> None:
    """A table belongs to its own mask, so it is left out if the user gave another, or another table."""
    for name, sample in samples.items():
        if sample.table and (inputs.cells is not None or inputs.mask):
            addition.left_out.append(Problem(str(sample.table), "replaced by --mask or --cells"))
        elif sample.table:
            take_table(addition, read_cell_table(sample.table), table_path(sample.table, ""), [addition.records[name]])
