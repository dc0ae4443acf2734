"""How a study, a model or a result shows itself, at a prompt and in a notebook."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from html import escape

_CELL = 'style="text-align: left; vertical-align: top; white-space: pre-wrap"'
_HEADING = _CELL.replace("pre-wrap", "pre")


class Described(ABC):
    """Shows its `facts`, the lines that its command prints."""

    @abstractmethod
    def facts(self) -> dict[str, str]:
        """Plain text, by heading."""

    def shown(self) -> dict[str, str]:
        """The facts, with whatever its command prints below them."""
        return self.facts()

    def __str__(self) -> str:
        return aligned(self.shown())

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        # With both kinds given, Jupyter does not fall back on a dataclass's `repr`, which spells out every table.
        facts = self.shown()
        return {"text/plain": aligned(facts), "text/html": self._html(facts) + self._table_names()}

    def _table_names(self) -> str:
        """Every result that has tables keeps them by name in `tables`."""
        tables = getattr(self, "tables", None)
        names = [f"<code>{escape(name)}</code>" for name in tables] if isinstance(tables, Mapping) else []
        return f"<p><code>.tables</code> has {', '.join(names)}.</p>" if names else ""

    def _html(self, facts: dict[str, str]) -> str:
        return facts_table(facts)


def facts_table(facts: Mapping[str, str]) -> str:
    """As HTML."""
    rows = (
        f"<tr><th {_HEADING}>{escape(name)}</th><td {_CELL}>{escape(text)}</td></tr>" for name, text in facts.items()
    )
    # The classes keep Jupyter from reading a user's dollar signs as mathematics.
    return f'<table class="tex2jax_ignore mathjax_ignore">{"".join(rows)}</table>'


def warned(facts: dict[str, str], warnings: Sequence[str]) -> dict[str, str]:
    """The facts, and then the warnings if there are any."""
    return facts | ({"Warnings": " ".join(warnings)} if warnings else {})


def aligned(facts: Mapping[str, str]) -> str:
    """
    >>> print(aligned({"Cells": "300", "Channels": "DNA, GFP"}))
    Cells     300
    Channels  DNA, GFP
    """
    width = max(map(len, facts), default=0)
    return "\n".join(f"{heading:<{width}}  {text}" for heading, text in facts.items())
