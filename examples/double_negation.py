"""A pass of your own. Try: irstore run --load examples/double_negation.py -p default,double-negation FILE"""

from irstore.ir.checks import same_as
from irstore.ir.declare import Op, operand, result
from irstore.rewrite import Pass, Rewriter, rewrite


class Negate(Op, name="toy.negate"):
    value = operand()
    result = result(type=same_as(value))

    syntax = "$value attr-dict : type($value)"


@rewrite
def fold_double_negation(op: Negate, rw: Rewriter) -> None:
    """Negating twice changes nothing."""
    if inner := rw.producer(op.value, Negate):
        rw.replace(op, inner.value)


PASS = Pass("double-negation", [fold_double_negation], summary="Cancel pairs of toy.negate.")
