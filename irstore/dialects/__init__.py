"""Declarations of the ops that passes reason about, and what is known of others by name."""
