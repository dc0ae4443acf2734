"""Profiling: from measured cells to a profile for each well, and to conclusions about treatments.

Each name below is imported when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from phenolens.profiling.ledger import Ledger as Ledger
    from phenolens.profiling.table import Profiles as Profiles

_HOMES = {
    "Ledger": "ledger",
    "Profiles": "table",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
