"""A damaged or foreign file never changes the output, and is never lost."""

import random
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner
from irstore.cli import main
from support import EXAMPLE, amount, cli, functions, printed, rewritten, rows

import irstore
from irstore.store.session import ENTRIES, LOCAL, NODES, TEXTS


def change(path, statement, *parameters):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(statement, parameters)


def test_random_damage_changes_no_output(store):
    store.add(EXAMPLE, "kept")
    for edit in range(3):
        irstore.run(functions(200, edit), store=store)
    sound, rng, runner = Path(store.path).read_bytes(), random.Random(1), CliRunner()
    expected = {text: rewritten(text) for text in (functions(200, 1), functions(200, 9))}

    for number in range(amount("DAMAGED", 30)):
        data = bytearray(sound)
        if number % 4 == 0:
            del data[rng.randrange(len(data)) :]
        for _ in range(rng.choice([1, 10, 100, 1000]) if number % 4 else 0):
            data[rng.randrange(len(data))] ^= rng.randrange(1, 256)
        Path(path := f"{number}.db").write_bytes(data)

        for text, output in expected.items():
            done = runner.invoke(main, ["run", "-", "--db", path], text, catch_exceptions=False)
            assert (done.exit_code, done.stdout) == (0, output), number
            assert done.stderr.count("\n") <= 1
        if runner.invoke(main, ["fsck", "--repair", "--db", path], catch_exceptions=False).exit_code == 0:
            assert runner.invoke(main, ["fsck", "--db", path]).exit_code == 0, number
        for command in (["gc", "--max-size", "0"], ["show", "kept"], ["stats"], ["explain"], ["log"]):
            runner.invoke(main, [*command, "--db", path], catch_exceptions=False)


@pytest.mark.parametrize("kind", [NODES, TEXTS, ENTRIES, LOCAL])
def test_damage_is_a_miss_with_one_warning_and_heals(store, kind):
    irstore.run(text := functions(20), store=store)
    change(store.path, "UPDATE packs SET data = substr(data, 1, length(data) - 9) WHERE kind = ?", kind)
    assert "does not match its hash" in cli("fsck", "--db", store.path).stdout

    inputs = [text, text + "// a comment\n", functions(20, 1)]
    done = [cli("run", "-", "--db", store.path, input=each) for each in inputs * 2]
    assert [each.stdout for each in done] == [rewritten(each) for each in inputs * 2]
    assert all(each.stderr.count("\n") <= 1 for each in done)
    assert any("irstore fsck" in each.stderr for each in done[:3]) or kind == NODES
    assert {each.stderr for each in done[3:]} == {""}


def test_the_link_from_a_key_to_its_result_is_checked(store):
    for edit in (0, 1):
        irstore.run(functions(1, edit), store=store)
    first, second = (id for (id,) in rows(store, "SELECT id FROM roots ORDER BY used_at"))
    place = rows(store, "SELECT pack, start, size FROM objects WHERE id = ?", second)[0]
    change(store.path, "UPDATE objects SET pack = ?, start = ?, size = ? WHERE id = ?", *place, first)

    done = cli("run", "-", "--db", store.path, input=functions(1, 0))
    assert (done.stdout, "is damaged" in done.stderr) == (rewritten(functions(1, 0)), True)


@pytest.mark.parametrize("offset", [0, 16, 19, 21, 47])
def test_repair_gets_past_a_damaged_header(store, offset):
    store.add(EXAMPLE, "saved")
    store.close()
    data = bytearray(Path(store.path).read_bytes())
    data[offset] ^= 0x55
    Path(store.path).write_bytes(data)

    assert "salvaged 1 modules" in cli("fsck", "--repair", "--db", store.path).stdout
    assert cli("show", "saved", "--db", store.path).stdout == printed(EXAMPLE)


def test_a_folder_is_not_repaired(tmp_path):
    assert cli("fsck", "--repair", "--db", tmp_path).stderr.startswith("irstore: error: cannot use the store")


def test_repair_salvages_the_rest_and_keeps_the_damaged_file(store):
    store.add(functions(3), "saved")
    store.add(EXAMPLE, "lost")
    irstore.run(functions(5), store=store)
    history = rows(store, "SELECT * FROM rewrites")
    change(store.path, "UPDATE packs SET data = x'00' WHERE id = 2")
    damaged = Path(store.path).read_bytes()

    checked = cli("fsck", "--db", store.path)
    assert (checked.returncode, "the module lost is not whole" in checked.stdout) == (1, True)
    assert "lost the module lost" in cli("fsck", "--repair", "--db", store.path, check=True).stdout

    assert cli("fsck", "--db", store.path).returncode == 0
    assert cli("show", "saved", "--db", store.path).stdout == printed(functions(3))
    assert rows(store, "SELECT * FROM rewrites") == history != []
    assert [each.read_bytes() for each in Path().glob("store.db.damaged-*")] == [damaged]


def test_adding_a_damaged_module_again_mends_it(store):
    cli("add", "-", "--name", "model", "--db", store.path, input=EXAMPLE)
    change(store.path, "UPDATE packs SET data = x'00'")
    assert cli("show", "model", "--db", store.path).returncode == 1
    cli("add", "-", "--name", "model", "--db", store.path, input=EXAMPLE)
    assert store.show("model") == printed(EXAMPLE)


def newer_store(path):
    with irstore.Store(path) as store:
        store.add(EXAMPLE)
    change(path, "PRAGMA user_version = 1000")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: path.write_text("my notes\n" * 100), "is not an irstore store"),
        (lambda path: path.write_text("x"), "is not an irstore store"),
        (lambda path: change(path, "CREATE TABLE theirs (x)"), "is not an irstore store"),
        (newer_store, "is from a newer release"),
    ],
)
def test_a_foreign_file_is_left_untouched(make, message):
    make(path := Path("other.db"))
    before = path.read_bytes()
    for command in (["run", "-"], ["add", "-"], ["gc"], ["fsck", "--repair"], ["stats"], ["sql", "select 1"]):
        done = CliRunner().invoke(main, [*command, "--db", str(path)], EXAMPLE, catch_exceptions=False)
        assert (done.exit_code, done.stdout) == ((0, rewritten(EXAMPLE)) if "run" in command else (1, "")), command
        assert done.stderr.count(message) == 1
    assert path.read_bytes() == before
