"""A study's latest profiles, as the workbench opens them."""

import io
import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from phenolens.errors import InputError
from phenolens.files import PathLike
from phenolens.profiling.compare.metrics import Matrix, find_metric
from phenolens.profiling.design import Design
from phenolens.profiling.findings import raw_contrast
from phenolens.profiling.interpret.contrasts import Contrast
from phenolens.profiling.interpret.maps import ProfileMap, project
from phenolens.profiling.result import ProfileResult, ranked
from phenolens.profiling.settings import ProfileSettings
from phenolens.profiling.table import as_profiles
from phenolens.study.results import keep_result, kept_result, result_stamp

_DESCRIPTION = "profile.json"
_CHOICES = ("controls", "treatment", "truth", "batch", "classes", "features", "metric")


@dataclass(frozen=True, eq=False)
class KeptProfiles:
    settings: ProfileSettings
    """Those that name no file."""
    design: Design
    lead: str
    facts: dict[str, str]
    problems: list[str]
    revision: tuple[int, int]
    """The study's, when it was profiled."""
    treatments: pl.DataFrame
    """The strongest first."""
    consensus: pl.DataFrame
    raw: pl.DataFrame

    @cached_property
    def prepared(self) -> Matrix:
        """`consensus`, ready for the metric."""
        return find_metric(self.settings.similarity).prepare(np.ascontiguousarray(as_profiles(self.consensus).values))

    @cached_property
    def contrast(self) -> Contrast | None:
        try:
            return raw_contrast(self.raw, self.design)
        except InputError:  # `problems` says why.
            return None

    @cached_property
    def map(self) -> ProfileMap | None:
        """Of `consensus`, if it has the rows and the features for one."""
        try:
            return project(as_profiles(self.consensus), directions=self.settings.by_direction)
        except InputError:
            return None


def keep_profiles(result: ProfileResult, revision: tuple[int, int]) -> None:
    """In a study that cannot be written to, nothing is kept."""
    assert result.study
    described = {
        "settings": {name: getattr(result.settings, name) for name in _CHOICES},
        "design": asdict(result.design),
        "facts": {heading: text for heading, text in result.facts().items() if heading != "Report"},
        "lead": result.lead(),
        "problems": list(map(str, result.all_problems)),
        "revision": revision,
    }
    files = {_DESCRIPTION: json.dumps(described).encode()}
    files |= {"report.html": result.report.read_bytes()} if result.report else {}
    tables = {"treatments": ranked(result.treatments), "consensus": result.consensus, "raw": result.raw_kept}
    for name, table in tables.items():
        table.write_parquet(encoded := io.BytesIO(), compression="lz4", statistics=False)
        files[f"{name}.parquet"] = encoded.getvalue()
    with suppress(OSError):
        keep_result(result.study, "profile", files)


def latest_profiles(study: PathLike) -> KeptProfiles | None:
    stamp = result_stamp(Path(study), "profile")
    return None if stamp is None else _loaded(Path(study), stamp)


@lru_cache(maxsize=1)
def _loaded(study: Path, _stamp: int) -> KeptProfiles:
    files = kept_result(study, "profile", (_DESCRIPTION, ".parquet"))
    described = json.loads(files.pop(_DESCRIPTION))
    design: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value for name, value in described["design"].items()
    }
    described |= {
        "settings": ProfileSettings(**described["settings"]),
        "design": Design(**design),
        "revision": tuple(described["revision"]),
    }
    return KeptProfiles(**described | {Path(name).stem: pl.read_parquet(content) for name, content in files.items()})
