"""Runs passes over a file, reusing whatever the store holds."""
