"""A module in the Merkle graph, read lazily."""

from collections.abc import Iterator

from .runner.build import build_file
from .runner.pipeline import Pipeline
from .runner.pool import manual_collection
from .runner.settings import Settings
from .store.nodes import Nodes, Unit
from .store.printing import print_module
from .store.session import Session
from .syntax.limits import allow_deep_recursion
from .syntax.source import Source


class Module:
    def __init__(self, nodes: Nodes, digest: bytes) -> None:
        allow_deep_recursion()
        self.nodes = nodes
        self.digest = digest

    @property
    def hash(self) -> str:
        return self.digest.hex()

    @property
    def text(self) -> str:
        return b"".join(self.chunks()).decode()

    def chunks(self) -> Iterator[bytes]:
        """The text, a function at a time."""
        return print_module(self.nodes, self.digest)


def read(text: str | bytes, *, path: str = "<string>", jobs: int = 1) -> Module:
    """Read and verify MLIR text. No store is involved."""
    source = Source(text.encode(errors="surrogateescape") if isinstance(text, str) else text, path)
    with manual_collection():
        build = build_file(source, Pipeline("none"), Session(), None, Settings(jobs, prints=False))
    root = build.layout.tree([Unit(*member.before) for member in build.members])
    return Module(build.nodes, build.nodes.put_module(root, build.resources))
