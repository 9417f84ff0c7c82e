"""`irstore exec`: a cache in front of `mlir-opt` and tools like it, whose results are the tool's own bytes."""
