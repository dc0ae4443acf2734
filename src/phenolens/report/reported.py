"""Results that have a report, and so have plots to hand back and to show in a notebook."""

from abc import abstractmethod
from html import escape
from itertools import islice
from typing import TYPE_CHECKING

from phenolens.display import Described, facts_table
from phenolens.report.blocks import Gallery, Plot
from phenolens.report.page import Report, picture_uri, plot_uri

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PLOTS_SHOWN = 2


class Reported(Described):
    """A notebook shows what was found, the notices, the facts, and the first pictures and plots."""

    @abstractmethod
    def as_report(self) -> Report:
        """The report, whether or not it was written to a folder."""

    def figures(self) -> dict[str, "Figure"]:
        """The report's plots by title, as matplotlib figures to change or to save."""
        return self.as_report().figures()

    def _html(self, facts: dict[str, str]) -> str:
        report = self.as_report()
        figures = report.figures()
        parts = [
            f"<p><strong>{escape(report.lead)}</strong></p>",
            *(f"<p>{escape(notice)}</p>" for notice in report.notices),
            facts_table({heading: text for heading, text in facts.items() if text != report.lead}),
            *_opening_pictures(report),
            *(
                f'<img src="{plot_uri(figure)}" alt="{escape(title)}" style="width: {figure.get_figwidth()}in">'
                for title, figure in islice(figures.items(), _PLOTS_SHOWN)
            ),
        ]
        if len(figures) > _PLOTS_SHOWN:
            parts.append(f"<p><code>.figures()</code> has all {len(figures):,} plots.</p>")
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _opening_pictures(report: Report) -> list[str]:
    """The first row of a gallery that comes before any plot, as what the report most wants seen."""
    blocks = (block for section in report.sections for block in section.blocks if isinstance(block, Gallery | Plot))
    if not isinstance(first := next(blocks, None), Gallery):
        return []
    style = f"display: inline-block; vertical-align: top; margin: 0 1% 0 0; width: {96 // first.columns}%"
    pictures = (
        f'<figure style="{style}"><img src="{picture_uri(rgb)}" alt="" style="width: 100%">'
        f"<figcaption>{escape(caption)}</figcaption></figure>"
        for rgb, caption in first.pictures[: first.columns]
    )
    return [f'<div style="max-width: 9in">{"".join(pictures)}<p>{escape(first.caption)}</p></div>']
