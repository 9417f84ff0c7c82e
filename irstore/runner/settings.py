"""How to run. None of this changes the output, but for `max_rewrites`."""

from collections.abc import Callable
from typing import NamedTuple


class Settings(NamedTuple):
    jobs: int = 1
    verify_each: bool = False
    max_rewrites: int | None = None
    progress: Callable[[int, int], None] | None = None  # is told the work done, and the whole
    prints: bool = True

    @property
    def may_reuse(self) -> bool:
        """To check or count each step, the passes must really run."""
        return not self.verify_each and self.max_rewrites is None
