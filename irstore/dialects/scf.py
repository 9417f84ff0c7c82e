"""Structured control flow. The other `scf` ops are known by name: see `by_name`."""

from ..ir.declare import Op, operand, operand_list, region, result_list
from ..ir.types import I1
from .builtin import Terminator


class If(Op, name="scf.if"):
    condition = operand(type=I1)
    outputs = result_list()
    then_region = region()
    else_region = region()

    syntax = "$condition [? -> results($outputs) ?] $then_region [? else $else_region ?] attr-dict"


class For(Op, name="scf.for"):
    lower = operand()
    upper = operand()
    step = operand()
    initial = operand_list()
    outputs = result_list()
    body = region()

    syntax = "loop($lower, $upper, $step, $initial, $outputs) $body attr-dict"


class Yield(Terminator, name="scf.yield"):
    pass
