"""Numbers as people write them: decimal commas, thousands separators and words for "missing"."""

import polars as pl

from phenolens.errors import InputError
from phenolens.formats.tables.table import Table

_MISSING = r"(?i)^(n/?a|n\.a\.|<na>|nan|null|none|nd|n\.d\.|missing|[-–—.?]|--|#n/a|#nv|#[a-z/0]+[!?])$"
_EXPONENT = r"([eE][+-]?[0-9]+)?"
_GAP = r"[ '’\u00a0\u202f]"
_WITH_POINT = rf"^[+-]?(([0-9]+|[1-9][0-9]{{0,2}}((,|{_GAP})[0-9]{{3}})+)(\.[0-9]*)?|\.[0-9]+){_EXPONENT}$"
_WITH_COMMA = rf"^[+-]?(([0-9]+|[1-9][0-9]{{0,2}}((\.|{_GAP})[0-9]{{3}})+)(,[0-9]+)?|,[0-9]+){_EXPONENT}$"
_WORDS = r"(?i)^[+-]?inf(inity)?$"


def is_missing(text: pl.Series) -> pl.Series:
    """Which values would mean "no number" in a column of numbers."""
    return text.str.contains(_MISSING).fill_null(True)


def with_points(table: Table, names: list[str]) -> pl.DataFrame:
    """The table with 0,5 as 0.5 and 1,234.5 as 1234.5, as text, in those of `names` that hold only numbers.

    1,234 could be either. The other values in its column decide, then the rest of the table.
    """
    columns = [table.frame[name] for name in names if table.frame[name].dtype == pl.String]
    numeric = {column.name: marks for column in columns if (marks := _decimal_marks(column)) is not None}
    table_marks = set().union(*numeric.values())
    if any(dtype.is_float() for dtype in table.frame.dtypes):
        table_marks.add(".")
    table_marks = table_marks or ({","} if table.decimal_comma else set())
    return table.frame.with_columns(_rewritten(table, name, marks or table_marks) for name, marks in numeric.items())


def as_numbers(text: pl.Series) -> pl.Series | None:
    """A column as Int64 or Float64, or None if it holds text. 007 is text: a name, not a number."""
    if text.str.contains(r"^0[0-9]+$").any():
        return None
    numbers = text.cast(pl.Float64, strict=False)
    failed = text.filter(numbers.is_null()).drop_nulls()
    if not is_missing(failed).all():
        return None
    whole = text.cast(pl.Int64, strict=False)
    return whole if whole.null_count() == numbers.null_count() < len(text) else numbers


def _decimal_marks(text: pl.Series) -> set[str] | None:
    """The marks that a column certainly uses for decimals, or None if it is not a column of numbers."""
    values = _plain_minus(text.drop_nulls().unique())
    values = values.filter(~is_missing(values) & ~values.str.contains(_WORDS))
    point, comma = values.str.contains(_WITH_POINT), values.str.contains(_WITH_COMMA)
    if not (point | comma).all():
        return None
    return {mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}


def _rewritten(table: Table, name: str, marks: set[str]) -> pl.Series:
    text = _plain_minus(table.frame[name])
    if not text.str.contains(f"[,.]|{_GAP}").any():
        return text
    point, comma = text.str.contains(_WITH_POINT), text.str.contains(_WITH_COMMA)
    either = point & comma & text.str.contains("[,.]")
    if marks == {","}:
        # A lone 1.234 among decimal commas is as likely typed by hand as grouped by a spreadsheet.
        doubtful = either & text.str.contains(".", literal=True)
        point = point & ~comma
    else:
        doubtful = either & text.str.contains(",", literal=True) & (marks != {"."})
    if doubtful.any():
        row = doubtful.arg_true()[0]
        raise InputError(
            f"{table.at(row)}: '{text[row]}' in column '{name}' could have decimals or thousands. "
            "Write the numbers with a decimal point and no thousands separator, or save the table as .xlsx."
        )
    from_point = text.str.replace_all(f",|{_GAP}", "")
    from_comma = text.str.replace_all(rf"\.|{_GAP}", "").str.replace(",", ".")
    return from_point.zip_with(point, from_comma.zip_with(comma, text))


def _plain_minus(text: pl.Series) -> pl.Series:
    return text.str.replace("\N{MINUS SIGN}", "-", literal=True)
