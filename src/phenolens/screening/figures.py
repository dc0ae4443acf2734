"""The plots of a screen's report."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from phenolens.columns import TIME
from phenolens.report.class_plots import matrix_map
from phenolens.report.figures import BLUE, FAINT, GREEN, HALF_WIDTH, INK, ORANGE, add_diagonal, add_legend, new_figure
from phenolens.report.page import shown
from phenolens.screening.controls import NEGATIVE, POSITIVE, ROLE, SAMPLE
from phenolens.screening.curves import FITTED
from phenolens.screening.design import ASSAY, DOSE, TREATMENT, UNIT
from phenolens.stats.dose_response import logistic

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.figure import Figure

ROC = ("false_positive_rates", "true_positive_rates")
"""The columns of the comparison that hold a classifier's ROC curve."""
_MOST_DOTS = 20_000


def all_wells(wells: pl.DataFrame) -> "Figure":
    """Every well's score in the order of the plates, which shows drift, failed plates and hits at a glance."""
    figure, axes = new_figure(
        title="All wells", x_label="Well, plate by plate", y_label="Score", size=(2 * HALF_WIDTH, 3.2)
    )
    placed, size = wells.with_row_index("place"), float(np.clip(300 / wells.height**0.5, 3, 22))
    kinds = {
        "Sample": (placed.filter(pl.col(ROLE) == SAMPLE, ~pl.col("hit")), FAINT),
        "Negative control": (placed.filter(pl.col(ROLE) == NEGATIVE), BLUE),
        "Positive control": (placed.filter(pl.col(ROLE) == POSITIVE), GREEN),
        "Hit": (placed.filter("hit"), ORANGE),
    }
    for name, (own, colour) in kinds.items():
        drawn = own.gather_every(1 + own.height // _MOST_DOTS)
        axes.scatter(drawn["place"], drawn["score"].to_numpy(), s=size, c=colour, linewidths=0, label=name)
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=4, frameon=False, fontsize=9, handletextpad=0)
    return figure


def dose_curve(curve: Mapping[str, Any], wells: pl.DataFrame) -> "Figure":
    """The wells as dots, the fit as a line, and the EC50's interval as a band. A dose of 0 is not drawn."""
    response = "Percent of control" if curve["response"] == "percent" else "Score"
    unit = f" ({curve[UNIT]})" if curve[UNIT] else ""
    figure, axes = new_figure(title=curve_name(curve), x_label=f"Dose{unit}", y_label=response, size=(HALF_WIDTH, 3))
    dosed = wells.filter(pl.col(DOSE) > 0)
    doses = dosed[DOSE].to_numpy()
    marks: list[Artist] = [
        *axes.plot(
            doses, dosed[curve["response"]].to_numpy(), "o", color=BLUE, markersize=5, alpha=0.75, markeredgewidth=0
        )
    ]
    if curve["fit"] == FITTED:
        along = np.geomspace(doses.min(), doses.max(), 200)
        marks += axes.plot(
            along, logistic(along, curve["start"], curve["end"], curve["ec50"], curve["slope"]), color=INK
        )
        marks.append(axes.axvspan(curve["ec50_low"], curve["ec50_high"], color=ORANGE, alpha=0.2, linewidth=0))
    add_legend(axes, marks, ["a well", "the fit", "EC50, 95% interval"][: len(marks)], "best")
    if len(doses):
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
    return figure


def class_shares(classes: pl.DataFrame) -> "Figure":
    """Each class's mean share of a well's cells, for each kind of well."""
    roles = {NEGATIVE: "Negative controls", SAMPLE: "Samples", POSITIVE: "Positive controls"}
    names = classes["class"].unique(maintain_order=True).to_list()
    shares = [[classes.filter(pl.col("class") == name, role=role)["share"].mean() for role in roles] for name in names]
    percent = 100 * np.array(shares, np.float64)
    return matrix_map(percent, names, list(roles.values()), label="% of a well's cells", title="Classes")


def roc_curves(classifiers: pl.DataFrame, title: str) -> "Figure":
    """A line for each row of the comparison."""
    figure, axes = new_figure(title=title, x_label="Non-hits called as hits (share)", y_label="Hits found (share)")
    lines = [axes.plot(*rates)[0] for rates in classifiers.select(ROC).rows()]
    names = [f"{name} (AUC {auc:.3f})" for name, auc in classifiers.select("readout", "auc").rows()]
    add_legend(axes, [*lines, add_diagonal(axes)], [*names, "Chance"], "lower right")
    return figure


def curve_name(curve: Mapping[str, Any]) -> str:
    name, assay = curve[TREATMENT] or curve[ASSAY] or "", curve[ASSAY] or ""
    details = [assay] * (assay.casefold() not in ("", name.casefold())) + [f"time {curve[TIME]}"] * bool(curve[TIME])
    return ", ".join([name, *details])


def curve_caption(curve: Mapping[str, Any]) -> str:
    if curve["fit"] != FITTED:
        return f"No fit: {curve['reason']}."
    return f"EC50 {ec50_words(curve)}, slope {shown(curve['slope'])}."


def ec50_words(curve: Mapping[str, Any]) -> str:
    ec50 = f"{shown(curve['ec50'])} {curve[UNIT] or ''}".strip()
    return f"{ec50} ({shown(curve['ec50_low'])} to {shown(curve['ec50_high'])})"
