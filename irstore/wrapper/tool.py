"""What a tool is, by its content and that of all it loads; and which flags it has."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from xxhash import xxh3_128

from ..runner.pipeline import source_fingerprint
from ..store.hashing import key_of, pack, unpack
from ..store.session import LOCAL, Session
from .calls import PassThrough, call

_LOADER_VARIABLES = ("LD_LIBRARY_PATH", "LD_PRELOAD", "PYTHONPATH")
_LOADED = re.compile(rb"(?m)^\s*\d+:\s+(?:calling init|initialize program): (.+)$")
_OPTION = re.compile(r"(?m)^(  | {6})--?([^\s=\[]+)([= ]<\w*)?")
_FILE_VALUE = re.compile(r".<(?:file|path|dir)", re.IGNORECASE)

PLAIN, TAKES_VALUE, PASS, NAMES_FILE = range(4)


class Tool(NamedTuple):
    path: str
    identity: bytes  # holds no path, so two machines with one build share results
    flags: dict[str, int]
    key: bytes  # of its entry


def find_program(name: str) -> str | None:
    folders = [""] if os.sep in name else os.get_exec_path()
    paths = (os.path.join(folder, name) for folder in folders)
    return next((path for path in paths if os.path.isfile(path) and os.access(path, os.X_OK)), None)


def describe(path: str, plugins: Sequence[str], session: Session) -> Tool:
    """Remembered for as long as no file behind it changes its `stat`. `plugins` are the flags that load them."""
    environment = [os.fsencode(os.environ.get(name, "")) for name in _LOADER_VARIABLES]
    key = key_of(
        "tool",
        source_fingerprint("wrapper"),
        os.fsencode(os.path.abspath(path)),
        [os.fsencode(each) for each in plugins],
        plugins and os.getcwdb(),
        environment,
    )
    if known := session.entry(key, LOCAL):
        files, stamps, search, identity, flags = unpack(known)
        if stamps == _stamps(files, environment[0]) and search in (None, os.environ.get("PATH")):
            return Tool(path, bytes.fromhex(identity), flags, key)

    files, flags, is_script = _observe(path, plugins)
    stamps = _stamps(files, environment[0])
    identity = key_of(sorted({_content(file) for file in files}))
    search = os.environ.get("PATH") if is_script else None  # which decides what a script runs
    session.put_entry(key, pack([[os.fsdecode(each) for each in files], stamps, search, identity.hex(), flags]), LOCAL)
    return Tool(path, identity, flags, key)


def _observe(path: str, plugins: Sequence[str]) -> tuple[list[str], dict[str, int], bool]:
    """Ask for its help, while the dynamic loader lists what it loads. That sees through wrapper scripts too."""
    import tempfile

    with tempfile.TemporaryDirectory(prefix="irstore-") as folder:
        tracing = {"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": os.path.join(folder, "loaded")}
        done = call([path, *plugins, "--help-hidden"], None, os.environ | tracing)
        loaded: list[str] = []
        for name in os.listdir(folder):
            with open(os.path.join(folder, name), "rb") as log:
                loaded += map(os.fsdecode, _LOADED.findall(log.read()))
    flags = {
        name: PASS if len(indent) > 2 else NAMES_FILE if _FILE_VALUE.match(value) else TAKES_VALUE if value else PLAIN
        for indent, name, value in _OPTION.findall(done.stdout.decode(errors="replace"))
    }
    if "pass-pipeline" not in flags:
        raise PassThrough("its help does not look like mlir-opt's")
    if not loaded:
        raise PassThrough("the libraries that it loads cannot be listed here")
    found = (
        name if os.sep in name else find_program(name)
        for name in [path, *loaded, *(each.partition("=")[2] for each in plugins)]
    )
    with open(path, "rb") as file:
        is_script = file.read(2) == b"#!"
    return (
        sorted({os.path.abspath(name) for name in found if name and os.path.isfile(name)}),
        flags | {"o": TAKES_VALUE, "p": TAKES_VALUE},
        is_script,
    )


def _stamps(files: Sequence[str], library_path: bytes) -> list[list[int] | None]:
    """The folders on the library path count too: a new file there can hide a library."""

    def stamp(path: str | bytes) -> list[int] | None:
        try:
            status = os.stat(path)
        except OSError:
            return None
        return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]

    return [*map(stamp, files), *map(stamp, filter(None, library_path.split(b":")))]


def _content(path: str) -> bytes:
    """Without a script's `#!` line, which names its environment."""
    hasher = xxh3_128()
    with open(path, "rb") as file:
        if file.read(2) == b"#!":
            file.readline()
        while block := file.read(1 << 20):
            hasher.update(block)
    return hasher.digest()
