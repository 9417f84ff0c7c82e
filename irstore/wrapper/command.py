"""A command line in the style of `mlir-opt`, and how far its flags let it be cached."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from ..store.hashing import key_of, pack, unpack
from ..store.session import Session
from .calls import DOCS, CacheWhole, PassThrough, call
from .tool import NAMES_FILE, PASS, TAKES_VALUE, Tool

_PLUGINS = ("load-pass-plugin", "load-dialect-plugin")
_PIPELINES = ("pass-pipeline", "p")
_ONLY_LOOKS_UNSEEN = ("split-input-file", "dump-pass-pipeline", "output-split-marker", "emit-bytecode-version")
_UNSEEN_FLAG = re.compile(
    r"timing|time-|stats|statistics|dump|reproducer|(?:^|-)(?:dir|directory|file|paths?|log|libs?|library|output)(?:-|$)"
    r"|-to$|debug(?!info)|^help|^h$|^version$|remarks|stacktrace|^list-|^show-"
)
_UNSEEN_PASS = re.compile(
    r"snapshot-op|dump|preload|to-binary|-parameters|parameter-archive|jit-globals|serialize|substitute|preprocess-exec"
)
_FILE_OPTION = re.compile(r"(?:file|path|dir|librar)[\w-]*=(?!true|false)[^\s}]")
# These change how a function prints, or what is reported, only through that function.
_LOCAL_FLAG = re.compile(
    r"allow-unregistered-dialect|mlir-disable-threading|verify-each|mlir-print-(?:op-on-diagnostic|assume-verified"
    r"|local-scope|elementsattrs-with-hex-if-larger)|mlir-di(?:sable-di)?agnostic-.*|iree-.*"
)
# Even when nested, these read or change more of the module than the symbols that their op names.
_LOOKS_AROUND = re.compile(
    r"^test-|transform-|interpreter|outlin|^inline|symbol|one-shot|runtime-verification|debug-info|^print-"
)


class Command(NamedTuple):
    flags: list[str]  # as written, without the input and the output
    named: list[tuple[str, str]]  # each flag's name and value, without the paths of plugins
    input: str
    output: str


def expand_response_files(arguments: Sequence[str], depth: int = 0) -> list[str]:
    expanded = []
    for argument in arguments:
        if not argument.startswith("@"):
            expanded.append(argument)
            continue
        import shlex

        try:
            with open(argument[1:], encoding="utf-8") as file:
                text = file.read()
            # Within quotes, LLVM and the shell treat a backslash differently.
            if depth > 20 or ("\\" in text and re.search("['\"]", text)):
                raise ValueError
            expanded += expand_response_files(shlex.split(text), depth + 1)
        except (OSError, ValueError):
            raise PassThrough(f"the response file {argument[1:]} cannot be read with certainty") from None
    return expanded


def plugin_flags(arguments: Sequence[str]) -> list[str]:
    flags = []
    for argument, following in zip(arguments, [*arguments[1:], ""], strict=False):
        name, mark, value = argument.lstrip("-").partition("=")
        if argument.startswith("-") and name in _PLUGINS:
            flags.append(f"--{name}={value if mark else following}")
            if os.sep not in flags[-1]:
                raise PassThrough("a plugin is not named by its path")
    return flags


def parse(arguments: Sequence[str], tool: Tool) -> Command:
    flags, named, inputs, outputs = list[str](), [], [], []
    remaining = iter(arguments)
    for argument in remaining:
        if argument == "-" or not argument.startswith("-"):
            inputs.append(argument)
            continue
        name, mark, value = argument.lstrip("-").partition("=")
        if name not in tool.flags:
            raise PassThrough(f"the tool's help does not list the flag {argument.partition('=')[0]}")
        if tool.flags[name] == NAMES_FILE:
            raise PassThrough(f"--{name} names a file")
        written = [argument]
        if not mark and tool.flags[name] == TAKES_VALUE and name != "verify-diagnostics":
            written.append(value := next(remaining, ""))
        if name == "o":
            outputs.append(value)
            continue
        flags += written
        named.append((name, "" if name in _PLUGINS else mark + value))
        if name not in _PLUGINS:
            _check_is_visible(name, value, tool.flags[name] == PASS)
    if len(inputs) > 1 or len(outputs) > 1 or "" in outputs:
        raise PassThrough("it does not have one input and one output")
    return Command(flags, named, (inputs or ["-"])[0], (outputs or ["-"])[0])


def _check_is_visible(name: str, value: str, is_pass: bool) -> None:
    if not is_pass and name not in _ONLY_LOOKS_UNSEEN and _UNSEEN_FLAG.search(name):
        raise PassThrough(f"--{name} has inputs or outputs that irstore cannot see")
    if is_pass or name in _PIPELINES:
        _check_passes(f"{name}{{{value}}}" if is_pass else value)
    words = [value, *re.split(r"""[\s={}(),"'@:;\[\]]+""", value), *re.split("""[={}(),"']""", value)]
    if "split" not in name and (os.sep in value or any(map(os.path.isfile, words))):
        raise PassThrough(f"--{name} seems to name a file")


def _pass_names(pipeline: str) -> list[str]:
    while (bare := re.sub(r"\{[^{}]*\}", "", pipeline)) != pipeline:
        pipeline = bare
    return re.findall(r"[\w.-]+\(?|\)", pipeline)


def _check_passes(pipeline: str) -> None:
    if unseen := next((name for name in _pass_names(pipeline) if _UNSEEN_PASS.search(name)), None):
        raise PassThrough(f"the pass {unseen} has inputs or outputs that irstore cannot see")
    if _FILE_OPTION.search(pipeline):
        raise PassThrough("an option of a pass names a file")


def expanded_pipeline(tool: Tool, command: Command, session: Session) -> tuple[str, bytes]:
    """As the tool nests and expands it; and the key of that answer."""
    key = key_of("pipeline", tool.identity, command.named)
    if known := session.entry(key):
        pipeline: str = unpack(known)
    else:
        flags = [flag for flag in command.flags if flag.lstrip("-") != "dump-pass-pipeline"]
        dumped = call([tool.path, *flags, "--dump-pass-pipeline"], None).stderr.decode(errors="replace")
        found = re.search(r"(?ms)^Pass Manager with \d+ passes:\n(.*?(?:^\)|\)$(?!\n[ )])))", dumped)
        session.put_entry(key, pack(pipeline := found[1] if found else ""))
    _check_passes(pipeline)
    return pipeline, key


def nested_anchors(command: Command, pipeline: str, tool: Tool) -> set[str]:
    """The kinds of a module's members that the passes run on. Raises CacheWhole if they run on more."""
    for name, _ in command.named:
        if tool.flags[name] != PASS and name not in _PLUGINS + _PIPELINES and not _LOCAL_FLAG.fullmatch(name):
            raise CacheWhole(f"with --{name}, what is printed for a function depends on the rest of the file")
    tokens = _pass_names(pipeline)
    if tokens[:1] != ["builtin.module("]:
        raise CacheWhole("the tool does not show a pipeline on builtin.module")
    anchors, depth = set(), 0
    for token in tokens:
        if token.endswith("("):
            anchors |= {token[:-1]} if depth == 1 else set()
        elif token != ")" and _LOOKS_AROUND.search(token):
            raise CacheWhole(
                f"the pass {token} looks beyond the function that it runs on. Give it a command of its own; see {DOCS}"
            )
        elif token != ")" and depth == 1:
            raise CacheWhole(
                f"the pass {token} runs on the whole module. For reuse by function, nest it, as in"
                f" --pass-pipeline='builtin.module(func.func({token}))', or give it a command of its own; see {DOCS}"
            )
        depth += token.endswith("(") - (token == ")")
    return anchors
