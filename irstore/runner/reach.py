"""Fingerprints of all the code that a user's pass or op can run."""

import os
import re
import sys
import sysconfig
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, cached_property, partial
from glob import escape, glob
from importlib.util import find_spec, resolve_name
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType

from ..ir.declare import Field
from ..rewrite.passes import Rewrite
from .pipeline import file_fingerprint

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_INSTALLED = tuple({sysconfig.get_path(name) + os.sep for name in ("purelib", "platlib")})
_PLAIN = (bool, int, float, str, bytes, type(None))
_CACHED = type(cache(len))

LOADED_PREFIX = "_irstore_loaded_"  # of a `--load` file's module; the rest comes from its path, so no key has it

# The content of each module's file when it was first seen, which is the code that runs.
loaded_as: dict[ModuleType, bytes] = {}


class Reach:
    """The code that some objects can run: their modules' files, and the files that those import.

    Code without a file, as in a notebook, is taken by its bytecode and the values that it can see.
    """

    def __init__(self, objects: Iterable[object]) -> None:
        self.parts: list[object] = []
        self.files: dict[str, None] = {}
        self._seen: dict[int, object] = {}  # holds each, so that its id is not used again
        self._numbers: dict[int, int] = {}  # of the values met so far, by id
        self._own = {_module_name(each).partition(".")[0] for each in objects}
        for each in objects:
            self._visit(each)

    def _visit(self, thing: object) -> None:
        if id(thing) in self._seen:
            return
        self._seen[id(thing)] = thing
        if isinstance(thing, Rewrite):
            self._visit(thing.apply)
            self._value(thing.op_classes)
        elif isinstance(thing, ModuleType):
            self._module(thing)
        elif isinstance(thing, FunctionType | type):
            module = sys.modules.get(thing.__module__)
            if module:
                self._visit(module)
            if module is None or self._is_users(module):
                self._definition(thing)

    def _is_users(self, module: ModuleType) -> bool:
        return self._is_users_file(module.__name__.partition(".")[0], getattr(module, "__file__", None) or "")

    def _is_users_file(self, package: str, path: str) -> bool:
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
            if module not in loaded_as:
                loaded_as[module] = file_fingerprint(path)
            self.parts.append(loaded_as[module])
            for each in list(vars(module).values()):
                self._visit(each)
            self._imports(path, module.__package__)

    def _imports(self, path: str, package: str | None) -> None:
        """`from helper import LIMIT` leaves no trace of `helper` among a module's values."""
        for name in _imported_names(path, package):
            if imported := sys.modules.get(name):
                self._visit(imported)
            else:
                self._not_imported(name)

    def _not_imported(self, name: str) -> None:
        """A rewrite may import it later. Finding it runs no code, as a package is taken whole."""
        top = name.partition(".")[0]
        parent = sys.modules.get(name.rpartition(".")[0])
        if parent and not hasattr(parent, "__path__"):
            return  # only a value of that module
        with suppress(ImportError, ValueError):
            spec = find_spec(name if parent else top)
            folders = list(spec.submodule_search_locations or ()) if spec else []
            if spec and self._is_users_file(top, spec.origin or "".join(folders[:1])):
                within = [
                    path for folder in folders for path in glob(os.path.join(escape(folder), "**/*.py"), recursive=True)
                ]
                for path in sorted(within) or [spec.origin or ""]:
                    if path not in self.files and os.path.isfile(path):
                        self.files[path] = None
                        self.parts.append(file_fingerprint(path))
                        self._imports(path, None if folders else spec.parent)

    def _definition(self, thing: FunctionType | type) -> None:
        if isinstance(thing, type):
            seen = [each for item in vars(thing).items() if not item[0].startswith("__") for each in item]
            seen += thing.__bases__
        else:
            names = self._code(thing.__code__)
            seen = [
                thing.__globals__[name] for name in names if name in thing.__globals__ and not name.startswith("__")
            ]
            seen += [cell.cell_contents for cell in thing.__closure__ or ()]
            seen += thing.__defaults__ or ()
            seen.append(thing.__kwdefaults__)
        for each in seen:
            self._value(each)

    def _value(self, value: object) -> None:
        if _is_plain(value):
            self.parts.append(repr(value))
        elif isinstance(value, re.Pattern):
            self._value((value.pattern, value.flags))
        elif id(value) in self._numbers:
            self.parts.append(["again", self._numbers[id(value)]])
        else:
            self._numbers[id(value)] = len(self._numbers)
            self.parts.append(_full_name(value))
            inside = None if id(value) in self._seen else self._contents(value)
            self._visit(value)
            if inside is not None:
                self._visit(type(value))
                self.parts.append(len(inside))
                for each in inside:
                    self._value(each)

    def _contents(self, value: object) -> list[object] | None:
        if isinstance(value, list | tuple):
            return list(value)
        if isinstance(value, set | frozenset):
            return sorted(value, key=repr)
        if isinstance(value, dict):
            return list(value.items())
        if isinstance(value, partial):
            return [value.func, value.args, value.keywords]
        if isinstance(value, FunctionType) and _module_name(value).startswith("irstore."):  # such as `same_as(x)`
            return [cell.cell_contents for cell in value.__closure__ or ()]
        if isinstance(value, MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, property | cached_property):
            return [value.fget if isinstance(value, property) else value.func]
        if isinstance(value, classmethod | staticmethod | _CACHED):
            return [getattr(value, "__wrapped__", None)]
        module = sys.modules.get(type(value).__module__)
        if isinstance(value, Field) or (not isinstance(value, type) and (module is None or self._is_users(module))):
            return list(getattr(value, "__dict__", {}).items())
        return None

    def _code(self, code: CodeType) -> list[str]:
        names = list(code.co_names)
        self.parts += [code.co_code, code.co_names]
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                names += self._code(constant)
            elif _is_plain(constant):
                self.parts.append(repr(constant))
        return names


def _module_name(thing: object) -> str:
    if isinstance(thing, ModuleType):
        return thing.__name__
    return getattr(thing.apply if isinstance(thing, Rewrite) else thing, "__module__", None) or ""


def _full_name(value: object) -> list[str]:
    """Of a function or class, or else of the value's class."""
    named = value if isinstance(value, FunctionType | BuiltinFunctionType | type) else type(value)
    module = _module_name(named)
    return ["" if module.startswith(LOADED_PREFIX) else module, named.__qualname__]


def _is_plain(value: object) -> bool:
    return isinstance(value, _PLAIN) or (isinstance(value, tuple) and all(map(_is_plain, value)))


def _imported_names(path: str, package: str | None) -> list[str]:
    """With each `from a import b` as `a` and `a.b`."""
    import ast

    if not path.endswith(".py"):
        return []
    with open(path, "rb") as file:
        nodes = list(ast.walk(ast.parse(file.read())))
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    for node in nodes:
        if isinstance(node, ast.ImportFrom):
            with suppress(ImportError):  # relative, and not in a package
                source = resolve_name("." * node.level + (node.module or ""), package)
                names += [source, *(f"{source}.{alias.name}" for alias in node.names)]
    return names
