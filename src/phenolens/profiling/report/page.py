"""Putting the report together."""

from pathlib import Path

from phenolens.errors import counted
from phenolens.formats.tables import write_table
from phenolens.profiling.interpret.findings import Findings, interpret
from phenolens.profiling.report import checks, conclusions
from phenolens.profiling.result import ProfileResult
from phenolens.report import Section, Table, write_report

_NOTICES = 8


def write_profile_report(folder: Path, result: ProfileResult, seed: int = 0, found: Findings | None = None) -> Path:
    """Write `report.html`, `summary.json` and the tables of the interpretation, which is made here unless given."""
    found, sample = found or interpret(result, seed=seed), checks.stages(result)
    for stem, table in found.tables().items():
        write_table(table, folder / f"{stem}.csv")
    sections = [
        conclusions.treatments(result),
        conclusions.mechanisms(result),
        conclusions.prediction(found.prediction),
        conclusions.likeness(result, found),
        conclusions.features(result, found),
        conclusions.relation(found),
        conclusions.cells(found),
        checks.batches(result, sample),
        checks.layout(result),
        checks.distributions(result, sample),
        checks.recipes(result),
        checks.ledger(result),
    ]
    notices = [f"{str(problem).rstrip('.')}." for problem in (*result.problems, *found.problems)]
    summary = result.summary() | {"seed": seed, "problems": list(map(str, (*result.problems, *found.problems)))}
    if len(notices) > _NOTICES:
        sections.append(Section("All notices", "", [Table(["Notice"], [[notice] for notice in notices])]))
        notices = [*notices[:_NOTICES], f"There are {len(notices) - _NOTICES:,} more, at the end."]
    if found.prediction:
        summary["prediction"] = {name: score._asdict() for name, score in found.prediction.scores.items()}
    held = [section for section in sections if section]
    return write_report(folder, title="Profiles", lead=lead(result), sections=held, summary=summary, notices=notices)


def lead(result: ProfileResult) -> str:
    """What was found, in a sentence or two."""
    pooled = result.compounds is not None
    tested = result.treatments if result.compounds is None else result.compounds
    noun, count = "compound" if pooled else "treatment", tested["p"].count()
    if not count:
        return f"{counted(result.treatments.height, 'treatment')} profiled; none has replicates to be tested by."
    text = f"{tested['active'].sum():,} of {counted(count, noun)} differ from the controls"
    if replicating := tested["replicating"].count():
        text += (
            f", and {tested['replicating'].sum():,}{'' if replicating == count else f' of {replicating:,}'} replicate"
        )
    text += " across their doses." if pooled else "."
    if nsc := result.scores.get("nsc"):
        text += f" The nearest other compound has the right mechanism for {nsc.value:.0%} of {nsc.count:,} treatments."
    return text
