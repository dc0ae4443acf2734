"""Keeping text from running as a formula when a CSV file is opened in a spreadsheet.

Such text is written after an apostrophe, which reading takes off again. Text that already looks
guarded gets one more, so that every value survives the round trip.
"""

import polars as pl

_FORMULA = r"'*\s*[=@+-]"
# Signed numbers, and genotypes such as +/-, can do no harm, and other programs should see them as they are.
_HARMLESS = r"^([+-][0-9.]+([eE][+-]?[0-9]+)?|[+/-]+)$"


def guarded(text: pl.Series) -> pl.Series:
    """The text as a CSV file should hold it.

    >>> guarded(pl.Series(["=1+1", "-5", "+/+", "A01"])).to_list()
    ["'=1+1", '-5', '+/+', 'A01']
    """
    risky = text.str.contains(f"^{_FORMULA}")
    if not risky.any():
        return text
    return text.zip_with(~risky | text.str.contains(_HARMLESS), "'" + text)


def unguarded(text: pl.Series) -> pl.Series:
    """The inverse of `guarded`."""
    return text.str.replace(f"^'({_FORMULA})", "$1") if text.str.starts_with("'").any() else text
