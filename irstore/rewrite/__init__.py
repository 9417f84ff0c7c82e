"""The API that passes are written on, ours and users' alike."""

from .module import ModuleRewriter
from .passes import Pass, Rewrite, rewrite
from .rewriter import Rewriter

__all__ = ["ModuleRewriter", "Pass", "Rewrite", "Rewriter", "rewrite"]
