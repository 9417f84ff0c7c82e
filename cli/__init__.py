"""The `irstore` command: a thin layer over the library."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .app import main

__all__ = ["main"]


def __getattr__(name: str) -> object:
    """`main` needs click, which a plain run does without."""
    if name != "main":
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    from .app import main

    return main
