import sqlite3

import pytest
from support import EXAMPLE, cli, function, printed, rows

import irstore
from irstore.store.database import SCHEMA_VERSION
from irstore.store.migrations import migrations


def test_a_module_is_found_by_hash_prefix_and_name(store):
    hash = store.add(EXAMPLE, "it's; --")
    assert store.show(hash) == store.show(hash[:6]) == store.show("it's; --") == printed(EXAMPLE)


def test_a_name_moves_and_the_old_module_stays(store):
    old = store.add(EXAMPLE, "model")
    store.add(function("return"), "model")
    assert (store.show("model"), store.show(old)) == (printed(function("return")), printed(EXAMPLE))


@pytest.mark.parametrize("wanted", ["", "%", "nothing"])
def test_an_unknown_module_is_an_error(store, wanted):
    store.add(EXAMPLE)
    with pytest.raises(irstore.StoreError, match="has no module"):
        store.show(wanted)


def test_an_ambiguous_prefix_is_an_error(store):
    hashes = [store.add(function("return", name=f"f{number}"))[0] for number in range(17)]
    with pytest.raises(irstore.StoreError, match="is the start of"):
        store.show(max(hashes, key=hashes.count))


def test_equal_bodies_are_stored_once(store):
    store.add("".join(function("some.op\nreturn", name=f"f{number}") for number in range(20)))
    assert rows(store, "SELECT count(*) FROM objects")[0][0] < 10


def test_a_runs_modules_can_be_shown(store):
    result = irstore.run(EXAMPLE, store=store)
    assert (store.show(result.input_hash), store.show(result.output_hash)) == (printed(EXAMPLE), result.text)
    assert (irstore.read(EXAMPLE).hash, irstore.read(result.text).hash) == (result.input_hash, result.output_hash)


def test_the_schema_has_one_migration_for_each_version(store):
    import sqlite_utils

    store.add(EXAMPLE)
    database = sqlite_utils.Database(sqlite3.connect(store.path))
    assert (migrations.pending(database), len(migrations.applied(database))) == ([], SCHEMA_VERSION)
    assert rows(store, "PRAGMA user_version") == [(SCHEMA_VERSION,)]


def test_a_short_word_removes_no_module_by_its_hash(store):
    hash = store.add(EXAMPLE)
    with pytest.raises(irstore.Error, match="no module is named"):
        store.remove(hash[:3])
    store.remove(hash[:4])
    assert rows(store, "SELECT * FROM modules") == []


def test_no_output_overwrites_a_store(store):
    store.add(EXAMPLE, "model")
    assert "is a store" in cli("export", "model", "-o", store.path, "--db", store.path).stderr
    assert cli("show", "model", "--db", store.path).stdout == printed(EXAMPLE)


def test_a_replacement_cannot_take_the_name_of_another_symbol():
    module = irstore.read(EXAMPLE)
    with pytest.raises(irstore.Error, match="@first_element would be defined twice"):
        module.replace("release", "func.func private @first_element()")
