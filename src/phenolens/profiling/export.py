"""Writing an experiment's tables, and its plates under the names of pycytominer's profiling recipe."""

from collections.abc import Iterator
from pathlib import Path

from phenolens.columns import PLATE, unique_names
from phenolens.errors import InputError, Problem
from phenolens.formats.tables import write_table
from phenolens.profiling.design import IS_CONTROL, NAME, well_keys
from phenolens.profiling.findings import INTERPRETED
from phenolens.profiling.fitted import PROFILES
from phenolens.profiling.recipe import Context, Recipe
from phenolens.profiling.result import ProfileResult
from phenolens.profiling.steps.normalising import Normalise
from phenolens.profiling.steps.selecting import Select
from phenolens.profiling.table import CELL_COUNT, Profiles

FILES = (PROFILES, "consensus.parquet", "treatments.csv", "confounding.csv", "recipes.csv", "ledger.csv")
COMPOUNDS = "doses_pooled.csv"
OPTIONAL_FILES = (COMPOUNDS, *INTERPRETED)


def write_tables(result: ProfileResult, folder: Path) -> None:
    tables = result.profiles, result.consensus, result.treatments, result.confounding, result.comparison, result.ledger
    for name, table in zip(FILES, tables, strict=True):
        write_table(table, folder / name)
    for name in OPTIONAL_FILES:  # An earlier run's would pass for this one's.
        (folder / name).unlink(missing_ok=True)
    for stem, table in result.findings.tables().items():
        write_table(table, folder / f"{stem}.csv")
    if result.compounds is not None:
        write_table(result.compounds, folder / COMPOUNDS)
    result.recipe.save(folder)


def export_plates(result: ProfileResult, folder: Path) -> list[Problem]:
    """Write `profiles/<batch>/<plate>/`. Each file holds what its name means in pycytominer, whatever the recipe.

    Returns the files that could not be made, and why.
    """
    raw, column, problems = result.raw.drop(NAME, IS_CONTROL), result.design.batch, []
    batches = raw.partition_by(column, as_dict=True) if column else {("batch",): raw}
    for batch, wells in zip(_file_names([key[0] for key in batches]), batches.values(), strict=True):
        plates = wells[PLATE].unique(maintain_order=True).to_list()
        names = dict(zip(plates, _file_names(plates), strict=True))
        try:
            for ending, table in _stages(Profiles.of(wells), Context(result.settings.controls)):
                for (plate,), own in table.to_frame().partition_by(PLATE, as_dict=True).items():
                    write_table(own, folder / "profiles" / batch / names[plate] / f"{names[plate]}{ending}.csv.gz")
        except InputError as error:
            problems.append(Problem(f"The export of {batch} lacks some normalised tables", str(error)))
    return problems


def _stages(wells: Profiles, context: Context) -> Iterator[tuple[str, Profiles]]:
    keys = [*well_keys(wells.metadata), *{CELL_COUNT} & set(wells.metadata.columns)]
    yield "", Profiles(wells.metadata.select(keys), wells.values, wells.features)
    yield "_augmented", wells
    for reference, step in ("", Normalise(on="all")), ("_negcon", Normalise(on="controls")):
        normalised = Recipe([step]).fit(wells, context).profiles
        yield f"_normalized{reference}", normalised
        yield f"_normalized_feature_select{reference}_batch", Recipe([Select()]).fit(normalised, context).profiles


def _file_names(names: list[object]) -> tuple[str, ...]:
    """A plate's name is the user's text, and must not lead out of the folder.

    >>> _file_names(["../a", "p/1", "p:1"])
    ('___a', 'p_1_1', 'p_1_2')
    """
    from phenolens.formats.discovery.names import safe_name

    return unique_names([safe_name(str(name).replace(".", "_")) for name in names])
