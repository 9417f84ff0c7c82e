"""What a run returns."""

from ..errors import InputError


class Result:
    def __init__(self) -> None:
        self.chunks: list[bytes] = []  # the output, in pieces
        self.errors: list[InputError] = []  # of the splits that failed
        self.input_hash = ""
        self.output_hash = ""
        self.run_id: int | None = None  # in the store's history
        self.regions = 0
        self.regions_reused = 0
        self.recomputed: list[str] = []
        self.ops_visited = 0
        self.rewrites = 0
        self.dependencies: list[str] = []  # the files that users' passes were loaded from

    @property
    def output(self) -> bytes:
        return b"".join(self.chunks)

    @property
    def text(self) -> str:
        return self.output.decode()

    def stats(self) -> dict[str, object]:
        names = (
            "regions",
            "regions_reused",
            "recomputed",
            "ops_visited",
            "rewrites",
            "input_hash",
            "output_hash",
            "run_id",
        )
        return {name: getattr(self, name) for name in names}
