"""Users' own passes and ops: loading them, and their fingerprints."""

import os
import sys
import traceback
from collections.abc import Sequence
from types import ModuleType
from typing import NamedTuple

from ..errors import Error, UsageError
from ..ir.declare import DECLARED
from ..rewrite.passes import Pass
from ..store.hashing import digest_of, key_of
from .reach import LOADED_PREFIX, Reach, loaded_as

ENTRY_POINT_GROUP = "irstore.passes"


class Found(NamedTuple):
    passes: dict[str, Pass]
    code: dict[str, bytes]
    files: list[str]


def load_passes(
    paths: Sequence[str | os.PathLike[str]], given: Sequence[Pass], wanted: set[str], reserved: set[str]
) -> Found:
    """Entry points are loaded only for the `wanted` names that nothing else provides."""
    modules = [_load_file(os.fspath(path)) for path in paths]
    homes = [(each, module) for module in modules for each in vars(module).values() if isinstance(each, Pass)]
    if missing := wanted - {each.name for each in (*given, *(each for each, _ in homes))}:
        homes += _installed(missing)
    found = [*given, *(each for each, _ in homes)]
    passes: dict[str, Pass] = {}
    for each in found:
        if all(rewrite.apply.__module__.startswith("irstore.") for rewrite in each.rewrites) and each.name in reserved:
            continue  # one of ours, which the file imported
        if each.name in reserved or passes.setdefault(each.name, each) is not each:
            raise UsageError(f"there are two passes named '{each.name}'")
    reach = Reach(modules)
    code = {}
    for name, each in passes.items():
        own = Reach([each.survey, *each.rewrites, *each.on_module, *(home for held, home in homes if held is each)])
        settings = (each.once, each.reads_symbols, sorted(each.options.items()), [r.name for r in each.rewrites])
        code[name] = key_of(own.parts, repr(settings))
        reach.files |= own.files
    return Found(passes, code, list(reach.files))


def installed_passes(names: set[str] | None = None) -> list[Pass]:
    return [each for each, _ in _installed(names)]


def _installed(names: set[str] | None) -> list[tuple[Pass, ModuleType]]:
    from importlib.metadata import entry_points

    passes = []
    for point in entry_points(group=ENTRY_POINT_GROUP):
        if names is None or point.name in names:
            try:
                found = point.load()
            except Exception as error:
                raise Error(f"cannot load the pass '{point.name}' from {point.value}: {error!r}") from error
            if not isinstance(found, Pass) or found.name != point.name:
                raise Error(f"the entry point {point.value} is not a Pass named '{point.name}'")
            passes.append((found, sys.modules[point.module]))
    return passes


def declaration_fingerprints() -> dict[str, bytes]:
    return {
        name: key_of(Reach(theirs).parts)
        for name, classes in DECLARED.items()
        if (theirs := [each for each in classes if not each.__module__.startswith("irstore.")])
    }


def _load_file(path: str) -> ModuleType:
    """From its source each time: a cached .pyc can be stale within the same second."""
    try:
        with open(path, "rb") as file:
            source = file.read()
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    module = ModuleType(LOADED_PREFIX + digest_of(os.fsencode(os.path.abspath(path))).hex()[:8])
    module.__file__ = path
    sys.modules[module.__name__] = module
    loaded_as[module] = digest_of(source)
    sys.path.insert(0, os.path.dirname(os.path.abspath(path)))
    try:
        exec(compile(source, path, "exec"), vars(module))
    except Exception as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
        line = frames[-1].lineno if frames else getattr(error, "lineno", 1)
        raise Error(f"cannot load {path}:{line}: {type(error).__name__}: {error}") from error
    finally:
        del sys.path[0]
    return module
