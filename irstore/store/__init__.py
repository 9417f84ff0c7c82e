"""Content-hashed msgpack nodes, and the SQLite file that holds them."""
