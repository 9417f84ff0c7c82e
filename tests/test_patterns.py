"""Regular expressions must mean the same on every Python that irstore supports."""

import re
from importlib import import_module
from re import _constants, _parser

from support import ROOT

SAFE_TO_REPEAT = {_constants.ANY, _constants.IN, _constants.LITERAL, _constants.NOT_LITERAL, _constants.ATOMIC_GROUP}


def patterns_in(value):
    if isinstance(pattern := getattr(value, "__self__", value), re.Pattern):
        yield pattern
    elif type(value) in (list, tuple):
        for each in value:
            yield from patterns_in(each)


def repeats_a_plain_group(parsed):
    if not isinstance(parsed, list | tuple | _parser.SubPattern):
        return False
    if isinstance(parsed, tuple) and parsed[0] is _constants.POSSESSIVE_REPEAT:
        body = parsed[1][2]
        if len(body) > 1 or body[0][0] not in SAFE_TO_REPEAT:
            return True
    return any(map(repeats_a_plain_group, parsed))


def test_a_possessive_repeat_is_of_one_character_or_an_atomic_group():
    """Before Python 3.11.5, and so on Debian 12, `(?:ab?c)*+` keeps what a failed turn has matched."""
    assert repeats_a_plain_group(_parser.parse("x(?=(?:ab?c)*+)"))
    paths = [path.relative_to(ROOT) for top in ("irstore", "passes", "cli") for path in (ROOT / top).rglob("*.py")]
    modules = [
        import_module("irstore." + ".".join(path.with_suffix("").parts).removeprefix("irstore."))
        for path in paths
        if path.stem != "__init__"
    ]
    patterns = {each for module in modules for each in patterns_in(list(vars(module).values()))}
    assert len(patterns) > 30
    assert [each.pattern for each in patterns if repeats_a_plain_group(_parser.parse(each.pattern, each.flags))] == []
