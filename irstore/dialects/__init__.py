"""Declarations of the ops that passes reason about. Importing this package registers them."""

from . import arith, bufferization, builtin, flow, hal, hal_runtime, memref, scf, tensor, util

__all__ = ["arith", "bufferization", "builtin", "flow", "hal", "hal_runtime", "memref", "scf", "tensor", "util"]
