"""The general clean-up that lets the other passes finish. Floating-point arithmetic is never folded."""

from irstore.rewrite import Pass

from . import integers, structure

PASS = Pass(
    "simplify",
    [
        structure.merge_constants,
        integers.fold_integer_constants,
        integers.fold_integer_identity,
        structure.inline_constant_if,
        structure.fold_cast_chain,
        structure.fold_known_dim,
    ],
    summary="Merge constants, and fold integer arithmetic, branches, casts and sizes.",
)
