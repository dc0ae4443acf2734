"""What a step is: its options, what it learns from some rows, and how it then changes any rows."""

import difflib
import json
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from phenolens.columns import PLATE, TIME, find_name, names_in
from phenolens.errors import InputError, counted, listing
from phenolens.formats.tables.keys import rows_with
from phenolens.formats.tables.reading import as_text
from phenolens.profiling.ledger import Ledger
from phenolens.profiling.table import Floats, Indices, Mask, Profiles
from phenolens.tasks.runner import Runner

State = dict[str, NDArray[Any]]
"""What a step learned: arrays of numbers or of text, so that it is saved without pickling."""
Reference = Literal["controls", "all"]
Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1)]

HELD_OUT = "Metadata_Held_Out"
"""Marks the rows that nothing may be fitted on. As metadata, it follows them through dropping and aggregation."""


def listed(names: Any) -> Any:
    return tuple(names_in(names)) if isinstance(names, str) else names


Names = Annotated[tuple[str, ...], BeforeValidator(listed)]


@dataclass(frozen=True)
class Context:
    """What steps may know of the experiment. Columns are named with or without their prefix, in any letter case."""

    controls: str | None = None
    """The negative controls, as `COL=VAL` or `COL=VAL,VAL`."""
    treatment: str | Sequence[str] = ()
    """Rows that share these columns are replicates."""
    batch: str | None = None
    """By default each plate is a batch."""
    seed: int = 0
    ledger: Ledger = field(default_factory=Ledger, compare=False)
    runner: Runner | None = field(default=None, compare=False)
    """Where cells are read and summarised; by default, on all this machine's cores."""

    def plates(self, metadata: pl.DataFrame, by: Sequence[str] | None = None) -> list[str]:
        """The columns that `by` names. Without it, those that set apart the rows which share their controls."""
        if by is None:
            by = [name for name in (PLATE, TIME) if name in metadata.columns]
        return [find_name(name, metadata.columns) for name in by]

    def is_control(self, metadata: pl.DataFrame) -> Mask:
        """Letter case does not matter, and `0` is `0.0`."""
        name, equals, wanted = (self.controls or "").partition("=")
        if not equals:
            raise InputError("This step needs the negative controls. Give a column and its value: compound=DMSO.")
        return rows_with(as_text(metadata[find_name(name, metadata.columns)]), wanted, required=False).to_numpy()

    def reference(self, metadata: pl.DataFrame, on: Reference) -> Mask:
        """The rows that statistics are taken from."""
        return ~held_out(metadata) & (on == "all" or self.is_control(metadata))

    def reference_values(self, step: "Step", data: Profiles, on: Reference, *, least: int) -> Floats:
        """Their values, if there are enough of them."""
        rows = self.reference(data.metadata, on)
        self.require(step, ["the table"], np.array([rows.sum()]), least, on)
        return data.values if rows.all() else data.take(rows).values

    def treatments(self, data: Profiles) -> Indices:
        """A number for each row's treatment. Controls, and rows with no treatment, have -1."""
        names = self.treatment_columns
        if not names:
            raise InputError("This step needs to know which wells are replicates. Give the treatment's columns.")
        treated = data.column(names[0]).is_not_null().to_numpy()
        if self.controls:
            treated = treated & ~self.is_control(data.metadata)
        codes = np.full(len(data), -1)
        codes[treated] = np.unique(data.groups(names)[1][treated], return_inverse=True)[1]
        return codes

    def classes(self, data: Profiles) -> Indices:
        """As `treatments`, with the controls as one more."""
        codes = self.treatments(data)
        if self.controls:
            codes[self.is_control(data.metadata)] = codes.max() + 1
        return codes

    @property
    def treatment_columns(self) -> tuple[str, ...]:
        return tuple(listed(self.treatment))

    def require(self, step: "Step", groups: Sequence[str], counts: Indices, least: int, on: Reference) -> None:
        """Refuse groups with too few rows to fit on."""
        if few := [name for name, count in zip(groups, counts, strict=True) if count < least]:
            rows = f"controls ({self.controls})" if on == "controls" else "rows"
            lack = (
                f"no {rows}" if not counts.min() and len(few) == (counts == 0).sum() else f"fewer than {least} {rows}"
            )
            other = ', or give the step on = "all" if most wells are inactive' if on == "controls" else ""
            raise InputError(
                f"{step.name}: there are {lack} in {listing(few)}. Check the plate map, or leave these out{other}."
            )


class Step(BaseModel):
    """Subclass this to write your own: fields are its options, `fit` learns and `apply` changes a table."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    name: ClassVar[str]
    selects: ClassVar[bool] = False
    """Whether dropping things is its purpose."""

    @property
    def on_controls(self) -> bool:
        """Whether it is fitted on the controls, which then look tighter than new ones would."""
        return getattr(self, "on", None) == "controls"

    @property
    def supervised(self) -> bool:
        """Whether it learns from treatments or labels, and so must be fitted inside a fold."""
        return False

    @property
    def options(self) -> str:
        """As a recipe writes them."""
        given = self.model_dump(mode="json", exclude_none=True)
        return ", ".join(f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in given.items())

    def fit(self, data: Profiles, context: Context) -> State:
        """Learn from these rows. Held-out rows are never among them."""
        return {}

    def refit(self, data: Profiles, state: State, context: Context) -> State:
        """The state for new plates: what belongs to a plate is learned again, and what is shared is kept."""
        return state

    @abstractmethod
    def apply(self, data: Profiles, state: State, context: Context) -> Profiles:
        """Change any rows. Their features are those that `fit` saw, in the same order."""

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """With options as a user typed them."""
        try:
            return cls(**options)
        except ValidationError as error:
            first = error.errors()[0]
            option, cause = str(first["loc"][0]), first["msg"].removeprefix("Input ")
            if first["type"] == "extra_forbidden":
                raise InputError(f"{cls.name} has no option '{option}'. {choices(option, cls.model_fields)}") from None
            given = f"is {first['input']!r}, but" if option in options else "is not given:"
            raise InputError(f"The option '{option}' of {cls.name} {given} {cause}.") from None

    def without(self, data: Profiles, reasons: NDArray[np.str_], context: Context) -> Profiles:
        """Drop the features that have a reason, and record it."""
        names = np.array(data.features)
        for reason in dict.fromkeys(reasons[reasons != ""].tolist()):
            context.ledger.features(self.name, names[reasons == reason].tolist(), reason)
        if (reasons != "").all():
            found = listing(dict.fromkeys(reasons.tolist()), 3)
            raise InputError(f"{self.name} would drop every feature, as each {found}. Check the table and the options.")
        return data.keep(reasons == "")

    def fill_gaps(self, centred: Floats, features: Sequence[str], context: Context) -> Mask:
        """Set missing values to 0 in place, for a step that mixes features. Marks the rows with no value at all."""
        if not np.isnan(centred.sum()):
            return np.zeros(len(centred), bool)
        gaps = np.isnan(centred)
        centred[gaps] = 0
        names = [features[place] for place in np.flatnonzero(gaps.any(axis=0)).tolist()]
        context.ledger.note(self.name, listing(names), f"{counted(gaps.sum(), 'missing value')} taken as the mean")
        return np.asarray(gaps.all(axis=1))


class Supervised(Step):
    """A step that learns from the treatments."""

    @property
    def supervised(self) -> bool:
        return True


class Discriminating(Supervised):
    """A step that learns to tell the treatments and the controls apart."""

    @property
    def on_controls(self) -> bool:
        return True


def held_out(metadata: pl.DataFrame) -> Mask:
    if HELD_OUT not in metadata.columns:
        return np.zeros(metadata.height, bool)
    return metadata[HELD_OUT].to_numpy()


def choices(typed: str, known: Iterable[str]) -> str:
    """The way out of a typing error.

    >>> choices("normalize", ["normalise", "sphere"])
    "Did you mean 'normalise'? Choose from: normalise, sphere."
    """
    names = list(known)
    guess = "".join(f"Did you mean '{name}'? " for name in difflib.get_close_matches(typed.lower(), names, 1))
    return f"{guess}Choose from: {listing(names, 40)}." if names else "It takes none."
