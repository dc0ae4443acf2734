"""Putting the report together."""

from pathlib import Path

from phenolens.profiling.report import checks, conclusions
from phenolens.profiling.result import ProfileResult
from phenolens.report import Report, Section, Table
from phenolens.report.page import SIMULATED

_NOTICES = 8


def profile_report(result: ProfileResult) -> Report:
    found, sample = result.findings, checks.stages(result)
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
    notices = [f"{str(problem).rstrip('.')}." for problem in result.all_problems]
    summary = result.summary() | {"problems": list(map(str, result.all_problems))}
    if result.study and _is_simulated(result.study):
        notices.insert(0, SIMULATED)
    if len(notices) > _NOTICES:
        sections.append(Section("All notices", "", [Table(["Notice"], [[notice] for notice in notices])]))
        notices = [*notices[:_NOTICES], f"There are {len(notices) - _NOTICES:,} more, at the end."]
    if found.prediction:
        summary["prediction"] = {name: score._asdict() for name, score in found.prediction.scores.items()}
    held = [section for section in sections if section]
    return Report(title="Profiles", lead=result.lead(), sections=held, summary=summary, notices=notices)


def _is_simulated(study: Path) -> bool:
    from phenolens.study.study import Study

    return any(each.pixels and each.pixels.simulated for each in Study(study).images())
