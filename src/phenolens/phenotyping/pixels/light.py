"""The illumination correction under which a field's cells were measured, so that their pictures get the same."""

from phenolens.phenotyping.cells import Cells
from phenolens.pipeline.corrected import Illumination
from phenolens.study.study import ILLUMINATION, RUN
from phenolens.tasks.runner import Runner


def light_of(cells: Cells, image: str) -> Illumination | None:
    """None for an image that was not run, or that the run did not correct."""
    plate = cells.records[image].plate
    return cells.lights.get(plate, lambda: _lights(cells, plate)).get(image)


def _lights(cells: Cells, plate: str | None) -> dict[str, Illumination | None]:
    study = cells.study
    if not any(each["plate"] == plate and each["functions"] for each in study.setting(ILLUMINATION) or ()):
        return {}
    from phenolens.features.selection import MARKERS, Selection  # These are slow to import, and slides need none.
    from phenolens.pipeline.illumination import check_lighting, illuminated
    from phenolens.pipeline.plan import Job
    from phenolens.pipeline.settings import Settings

    fields = [record for record in cells.records.values() if record.plate == plate and record.pixels]
    jobs = [Job(study.folder, record, None, Selection(MARKERS)) for record in fields]
    lit, _ = illuminated(study, jobs, check_lighting(Settings(**study.setting(RUN) or {}), jobs), Runner())
    return {job.record.name: job.illumination for job in lit}
