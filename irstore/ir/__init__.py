"""The in-memory IR: ops, values, types and attributes. Imports nothing else of irstore."""
