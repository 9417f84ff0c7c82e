"""A cached run skips a function's neighbours, and so has not learnt from them. It must read the function no otherwise.

IRSTORE_NEIGHBOURS sets how many edits.
"""

import random
import re

from fuzz.targets import PRINTED, SEEDS
from support import amount, function, padding

import irstore

PADDING = "§\n"  # stands for enough ops to make a region big, which edits thus leave alone
LOOPS = [("scf.for %i = %n to %n step %n {", "}"), ('"some.loop"() ({\n  ^bb0(%i: index):', "}) : () -> ()")]
BIG = [
    function(
        f"  %r:2 = some.two\n  {head}\n    %u = some.op %r#1, %i\n{PADDING}    some.use %u\n  {tail}\n  return",
        "%x: f32, %out: memref<f32>, %n: index",
    )
    for head, tail in LOOPS
]
FUNCTION = re.compile(r"^( *)\w+\.func .*\{\n(?:.*\n)+?\1\}\n", re.MULTILINE)
FUNCTIONS = [match[0] for seed in SEEDS for match in FUNCTION.finditer(seed.decode())]
WITH_LEAF = FUNCTION.search(PRINTED.decode())[0]
TOKEN = re.compile(r"[%^#!@]?[\w$.]+|\s+|.")
BITS = [
    *'#0| #1|:2|\n| |\t|,|// c\n|{|}|(|)|<|>|"| = | : |%zz|^bb0:| loc(unknown)|\1|é|x|.|-'.split("|"),
    *("memref<3xf32>", "#map", "@g", "return", "else", "%a = "),
]


def edited(text, rng):
    """Most edits are to what a line's shape leaves out: its names, and the lines around it."""
    tokens = TOKEN.findall(text)
    names = [at for at, token in enumerate(tokens) if token[0] == "%"]
    ends = [at for at, token in enumerate(tokens) if "\n" in token]
    for _ in range(rng.choice([1, 1, 2])):
        at, bit = rng.choice(rng.choice([names or ends, ends, range(len(tokens))])), rng.choice(BITS)
        tokens[at] = rng.choice(["", bit, tokens[at] + bit, bit + tokens[at], tokens[rng.choice(names or ends)]])
    return "".join(tokens)


def outcome(neighbour, text, **options):
    module = "#map = affine_map<(d0) -> (d0)>\n" + neighbour.replace("@", "@other", 1) + text
    try:
        return irstore.run(module.replace(PADDING, padding(130)), **options).text
    except irstore.InputError as error:
        return error.line, error.column, error.message


def test_an_edited_copy_reads_the_same_whether_or_not_its_original_was_read(store):
    rng, kinds = random.Random(1), set()
    for _ in range(amount("NEIGHBOURS", 1000) // 20):
        original = rng.choice(rng.choice([FUNCTIONS, FUNCTIONS, [WITH_LEAF, *BIG]]))
        outcome(original, original, store=store)
        for _ in range(20):
            text = edited(original, rng)
            clean = outcome(original, text)

            assert outcome(original, text, store=store) == clean, text
            kinds.add(type(clean))
    assert kinds == {str, tuple}
