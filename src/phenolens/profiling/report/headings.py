"""A result's columns as the report heads them."""

from functools import partial

from phenolens.columns import bare
from phenolens.profiling.design import NAME
from phenolens.profiling.interpret.prediction import SCORE_TITLES
from phenolens.report import Table

_HEADINGS = {
    **{NAME: "Treatment", "map": "mAP", "mean_map": "Mean mAP", "p": "p", "q": "q", "x": "x", "y": "y"},
    **{"replicate_similarity": "Among replicates", "neighbour": "Nearest", "neighbour_similarity": "Similarity"},
    **{"nsc": "NSC", "nscb": "NSCB", "nsc_call": "NSC call", "nscb_call": "NSCB call"},
    **{
        "before": "Before the recipe (%)",
        "after": "After the recipe (%)",
        "chance": "By chance (%)",
        "shift": "Shift, in SDs",
    },
    **SCORE_TITLES,
}


def heading(column: str) -> str:
    words = bare(column).replace("_", " ")
    return _HEADINGS.get(column, words[:1].upper() + words[1:])


table_of = partial(Table.from_frame, heading=heading, shown=10)
