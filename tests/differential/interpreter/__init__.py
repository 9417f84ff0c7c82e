"""The oracle. It shares irstore's reader, and none of its types, folding, effects or aliasing."""

from . import bindings, buffers, control, hal, integers, tensors
from .machine import Memory, load_modules, observe
from .values import InvalidRunError, Tensor

__all__ = [
    "InvalidRunError",
    "Memory",
    "Tensor",
    "bindings",
    "buffers",
    "control",
    "hal",
    "integers",
    "load_modules",
    "observe",
    "tensors",
]
