"""Putting the report together."""

from pathlib import Path

from phenolens.formats.tables import write_table
from phenolens.pipeline.run_report import SIMULATED
from phenolens.profiling.interpret.findings import INTERPRETED, interpret
from phenolens.profiling.report import checks, conclusions
from phenolens.profiling.result import ProfileResult
from phenolens.report import Report, Section, Table
from phenolens.study.study import Study

_NOTICES = 8


def write_profile_report(folder: Path, result: ProfileResult, seed: int = 0) -> Path:
    """Write `report.html`, `summary.json` and the tables of the interpretation."""
    found, sample = result.findings or interpret(result, seed=seed), checks.stages(result)
    for name in INTERPRETED:  # An earlier run's would pass for this one's.
        (folder / name).unlink(missing_ok=True)
    for stem, table in found.tables().items():
        write_table(table, folder / f"{stem}.csv")
    sections = [
        conclusions.treatments(result),
        conclusions.mechanisms(result),
        conclusions.prediction(found.prediction),
        conclusions.likeness(result, found),
        conclusions.features(result, found),
        conclusions.relation(found),
        conclusions.cells(result, found),
        checks.batches(result, sample),
        checks.layout(result),
        checks.distributions(result, sample),
        checks.recipes(result),
        checks.ledger(result),
    ]
    notices = [f"{str(problem).rstrip('.')}." for problem in (*result.problems, *found.problems)]
    summary = result.summary() | {"seed": seed, "problems": list(map(str, (*result.problems, *found.problems)))}
    if result.study and any(each.pixels and each.pixels.simulated for each in Study(result.study).images()):
        notices.insert(0, SIMULATED)
    if len(notices) > _NOTICES:
        sections.append(Section("All notices", "", [Table(["Notice"], [[notice] for notice in notices])]))
        notices = [*notices[:_NOTICES], f"There are {len(notices) - _NOTICES:,} more, at the end."]
    if found.prediction:
        summary["prediction"] = {name: score._asdict() for name, score in found.prediction.scores.items()}
    held = [section for section in sections if section]
    return Report(title="Profiles", lead=result.lead(), sections=held, summary=summary, notices=notices).write(folder)
