"""Users' own passes and ops: loading them, and fingerprinting all the code that they run."""

import os
import sys
import sysconfig
import traceback
from collections.abc import Iterable, Sequence
from types import CodeType, FunctionType, ModuleType
from typing import NamedTuple

from ..errors import Error, UsageError
from ..ir.declare import DECLARED
from ..rewrite.passes import Pass, Rewrite
from ..store.hashing import digest_of, key_of
from .pipeline import file_fingerprint

ENTRY_POINT_GROUP = "irstore.passes"
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_INSTALLED = tuple({sysconfig.get_path(name) + os.sep for name in ("purelib", "platlib")})
_PLAIN = (bool, int, float, str, bytes, type(None))

# The content of each module's file when it was first seen, which is the code that runs.
_loaded_as: dict[ModuleType, bytes] = {}


class Found(NamedTuple):
    passes: dict[str, Pass]
    code: dict[str, bytes]
    files: list[str]


def load_passes(
    paths: Sequence[str | os.PathLike[str]], given: Sequence[Pass], wanted: set[str], reserved: set[str]
) -> Found:
    """Entry points are loaded only for the `wanted` names that nothing else provides."""
    modules = [_load_file(os.fspath(path)) for path in paths]
    found = [*given, *(each for module in modules for each in vars(module).values() if isinstance(each, Pass))]
    if missing := wanted - {each.name for each in found}:
        found += installed_passes(missing)
    passes: dict[str, Pass] = {}
    for each in found:
        if all(rewrite.apply.__module__.startswith("irstore.") for rewrite in each.rewrites) and each.name in reserved:
            continue  # one of ours, which the file imported
        if each.name in reserved or passes.setdefault(each.name, each) is not each:
            raise UsageError(f"there are two passes named '{each.name}'")
    reach = _Reach(modules)
    code = {}
    for name, each in passes.items():
        own = _Reach([each.survey, *each.rewrites, *each.on_module])
        settings = (each.once, each.reads_symbols, sorted(each.options.items()), [r.name for r in each.rewrites])
        code[name] = key_of(own.parts, repr(settings))
        reach.files |= own.files
    return Found(passes, code, list(reach.files))


def installed_passes(names: set[str] | None = None) -> list[Pass]:
    from importlib.metadata import entry_points

    passes = []
    for point in entry_points(group=ENTRY_POINT_GROUP):
        if names is None or point.name in names:
            try:
                passes.append(point.load())
            except Exception as error:
                raise Error(f"cannot load the pass '{point.name}' from {point.value}: {error!r}") from error
            if not isinstance(passes[-1], Pass) or passes[-1].name != point.name:
                raise Error(f"the entry point {point.value} is not a Pass named '{point.name}'")
    return passes


def declaration_fingerprints() -> dict[str, bytes]:
    return {
        name: key_of(_Reach(theirs).parts)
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
    module = ModuleType(f"_irstore_loaded_{digest_of(os.fsencode(os.path.abspath(path))).hex()[:8]}")
    module.__file__ = path
    sys.modules[module.__name__] = module
    _loaded_as[module] = digest_of(source)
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


class _Reach:
    """The code that some objects can run: their modules' files, and the files that those import.

    Code without a file, as in a notebook, is taken by its bytecode and the plain values it can see.
    """

    def __init__(self, objects: Iterable[object]) -> None:
        self.parts: list[object] = []
        self.files: dict[str, None] = {}
        self._seen: set[int] = set()
        self._own = {
            getattr(each.apply if isinstance(each, Rewrite) else each, "__module__", "").partition(".")[0]
            for each in objects
        }
        for each in objects:
            self._visit(each)

    def _visit(self, thing: object) -> None:
        if id(thing) in self._seen:
            return
        self._seen.add(id(thing))
        if isinstance(thing, Rewrite):
            self._visit(thing.apply)
        elif isinstance(thing, ModuleType):
            self._module(thing)
        elif isinstance(thing, FunctionType | type):
            module = sys.modules.get(thing.__module__)
            if module:
                self._visit(module)
            if module is None or self._is_users(module):
                self._definition(thing)

    def _is_users(self, module: ModuleType) -> bool:
        package, path = module.__name__.partition(".")[0], getattr(module, "__file__", None) or ""
        if package == "irstore" or package in sys.stdlib_module_names:
            return False
        return package in self._own or not path.startswith((*_INSTALLED, _STANDARD_LIBRARY))

    def _module(self, module: ModuleType) -> None:
        path = getattr(module, "__file__", None)
        if not self._is_users(module):
            package = module.__name__.partition(".")[0]
            if package != "irstore" and package not in sys.stdlib_module_names:
                self.parts.append((package, str(getattr(sys.modules.get(package), "__version__", ""))))
        elif path and os.path.isfile(path):
            self.files[path] = None
            if module not in _loaded_as:
                _loaded_as[module] = file_fingerprint(path)
            self.parts.append(_loaded_as[module])
            for each in list(vars(module).values()):
                self._visit(each)
            for name in _imported_names(path):
                if imported := sys.modules.get(name):
                    self._visit(imported)

    def _definition(self, thing: FunctionType | type) -> None:
        if isinstance(thing, type):
            seen = [each for name, each in vars(thing).items() if not name.startswith("__")]
            seen += thing.__bases__
        else:
            names = self._code(thing.__code__)
            seen = [
                thing.__globals__[name] for name in names if name in thing.__globals__ and not name.startswith("__")
            ]
            seen += [cell.cell_contents for cell in thing.__closure__ or ()]
            seen += thing.__defaults__ or ()
        for each in seen:
            if _is_plain(each):
                self.parts.append(repr(each))
            else:
                self._visit(each)

    def _code(self, code: CodeType) -> list[str]:
        names = list(code.co_names)
        self.parts += [code.co_code, code.co_names]
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                names += self._code(constant)
            elif _is_plain(constant):
                self.parts.append(repr(constant))
        return names


def _is_plain(value: object) -> bool:
    return isinstance(value, _PLAIN) or (isinstance(value, tuple) and all(map(_is_plain, value)))


def _imported_names(path: str) -> list[str]:
    """`from helper import LIMIT` leaves no trace of `helper` among a module's values."""
    import ast

    if not path.endswith(".py"):
        return []
    with open(path, "rb") as file:
        nodes = list(ast.walk(ast.parse(file.read())))
    names = [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module and not node.level]
    return names + [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
