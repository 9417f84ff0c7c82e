"""Differential execution: a program must behave the same before and after a pass. See docs/testing.md."""
