"""Questions about past runs."""
