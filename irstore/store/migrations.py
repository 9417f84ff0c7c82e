"""The schema's versions. A released migration never changes: add another, and raise SCHEMA_VERSION."""

import sqlite3
from pathlib import Path

from sqlite_utils import Database, Migrations

from .database import APPLICATION_ID

migrations = Migrations("irstore")


@migrations()
def version_1(database: Database) -> None:
    for statement in Path(__file__).with_name("version_1.sql").read_text().split(";\n"):
        database.execute(statement)
    database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    database.execute("PRAGMA user_version = 1")


def migrate(connection: sqlite3.Connection) -> None:
    """All or nothing, and safe when many processes open a new store at once."""
    connection.execute("PRAGMA auto_vacuum = INCREMENTAL")  # takes effect only in a new file
    connection.execute("BEGIN IMMEDIATE")
    migrations.apply(Database(connection, execute_plugins=False))
    connection.execute("COMMIT")
