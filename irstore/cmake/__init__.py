"""Holds Irstore.cmake, which `irstore --cmake-dir` points to."""
