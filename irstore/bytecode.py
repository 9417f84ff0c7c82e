"""MLIR bytecode is read and written by the user's own compiler, which knows its dialects."""

import subprocess

from .errors import Error

_COMMON = ["--allow-unregistered-dialect", "-"]


def to_text(tool: str, bytecode: bytes, path: str) -> bytes:
    return _convert([tool, "--mlir-print-debuginfo", *_COMMON], bytecode, f"read {path}")


def to_bytecode(tool: str, text: bytes, path: str) -> bytes:
    return _convert([tool, "--emit-bytecode", *_COMMON], text, f"write {path}")


def _convert(command: list[str], data: bytes, purpose: str) -> bytes:
    try:
        done = subprocess.run(command, input=data, capture_output=True, check=False)
    except OSError as error:
        raise Error(f"cannot run {command[0]} to {purpose}: {error.strerror}") from None
    if done.returncode:
        raise Error(f"{command[0]} could not {purpose}:\n{done.stderr.decode(errors='replace')[:2000].rstrip()}")
    return done.stdout
