"""Results that have a report, and so have plots to hand back and to show in a notebook."""

from abc import abstractmethod
from html import escape
from itertools import islice
from typing import TYPE_CHECKING

from phenolens.display import Described
from phenolens.report.page import Report, plot_uri

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PLOTS_SHOWN = 2


class Reported(Described):
    """A notebook shows what was found, the notices, the facts and the first plots."""

    @abstractmethod
    def as_report(self) -> Report:
        """The report, whether or not it was written to a folder."""

    def figures(self) -> dict[str, "Figure"]:
        """The report's plots by title, as matplotlib figures to change or to save."""
        return self.as_report().figures()

    def _html(self) -> str:
        report = self.as_report()
        figures = report.figures()
        parts = [
            f"<p><strong>{escape(report.lead)}</strong></p>",
            *(f"<p>{escape(notice)}</p>" for notice in report.notices),
            super()._html(),
            *(
                f'<img src="{plot_uri(figure)}" alt="{escape(title)}" style="width: {figure.get_figwidth()}in">'
                for title, figure in islice(figures.items(), _PLOTS_SHOWN)
            ),
        ]
        if len(figures) > _PLOTS_SHOWN:
            parts.append(f"<p><code>.figures()</code> has all {len(figures):,} plots.</p>")
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
