"""Running the tool, and the two ways to give up on doing better."""

import os
from collections.abc import Callable, Sequence
from typing import NamedTuple

DOCS = "docs/build-systems.md"


class PassThrough(Exception):
    """The call may have inputs or outputs that we cannot see, so it runs as it is."""


class CacheWhole(Exception):
    """Splicing the call together from parts would not certainly give the tool's bytes."""


class Call(NamedTuple):
    status: int
    stdout: bytes
    stderr: bytes
    output: bytes | None = None  # the file of `-o`


def call(
    command: Sequence[str],
    input: bytes | None,
    environment: dict[str, str] | None = None,
    meanwhile: Callable[[], None] | None = None,
) -> Call:
    """Through files, so that nothing need attend to pipes while the tool runs."""
    import subprocess
    from tempfile import TemporaryFile

    with TemporaryFile() as stdin, TemporaryFile() as stdout, TemporaryFile() as stderr:
        stdin.write(input or b"")
        stdin.seek(0)
        with subprocess.Popen(command, stdin=stdin, stdout=stdout, stderr=stderr, env=environment) as process:
            try:
                if meanwhile:
                    meanwhile()
                process.wait()
            finally:
                process.kill()  # if we were interrupted
        stdout.seek(0)
        stderr.seek(0)
        return Call(process.returncode, stdout.read(), stderr.read())


def call_to_file(before: Sequence[str], after: Sequence[str], input: bytes | None) -> Call:
    """With `-o` and a temporary file between the two lists of arguments."""
    import tempfile

    with tempfile.TemporaryDirectory(prefix="irstore-") as folder:
        path = os.path.join(folder, "output")
        done = call([*before, "-o", path, *after], input)
        if os.fsencode(folder) in done.stdout + done.stderr or (done.status == 0 and os.listdir(folder) != ["output"]):
            raise PassThrough("the tool does more with its output path than write to it")
        if done.status:
            return done
        with open(path, "rb") as file:
            return done._replace(output=file.read())
