"""The part that each well plays: a control, or a replicate of a treatment."""

from dataclasses import dataclass

NAME = "Metadata_Treatment_Name"
"""A well's treatment in words: the values of all the `--treatment` columns. Missing for a control."""
IS_CONTROL = "Metadata_Is_Control"
CELLS = "Metadata_Cell_Count"


@dataclass(frozen=True)
class Design:
    """The columns that the settings name, as the table spells them."""

    treatment: tuple[str, ...]
    context: tuple[str, ...] = ()
    """Those of `treatment` in which a well's controls must agree with it, such as the time or the cell line."""
    truth: str | None = None
    batch: str | None = None

    @property
    def compound(self) -> str:
        return self.treatment[0]
