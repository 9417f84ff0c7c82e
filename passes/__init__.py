"""The built-in passes. Each is the `PASS` of the module named after it, which is imported only on a miss."""

NAMES = (
    "cleanup-buffer-alloc-view",
    "flow-canonicalize",
    "elide-reinterpret-cast",
    "bufferization-canonicalize",
    "bufferize",
    "dealloc-canonicalize",
    "flow-to-hal",
    "simplify",
)
DEFAULT = ("cleanup-buffer-alloc-view", "bufferization-canonicalize", "dealloc-canonicalize", "simplify")
