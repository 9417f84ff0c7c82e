import random
import shutil
from pathlib import Path

import msgpack
import pytest
from support import EXAMPLE, cli, printed, rewritten, rows

import irstore
from irstore.store import fsck

FIXTURES = Path(__file__).parent / "fixtures"
EVERYTHING = (FIXTURES / "everything.mlir").read_text()
VERSIONS = sorted(FIXTURES.glob("version_*"))  # each as a release wrote it: never write one again


def test_a_module_moves_as_one_file():
    hash = cli("add", "-", "--name", "model", "--db", "a.db", input=EVERYTHING).stdout
    cli("export", "model", "-o", "model.msgpack", "--db", "a.db", check=True)
    assert cli("import", "model.msgpack", "--db", "b.db").stdout == hash
    assert cli("show", "model", "--db", "b.db").stdout == printed(EVERYTHING)


def test_a_damaged_export_is_refused_and_nothing_is_stored(store):
    data, rng = store.export_module(store.add(EVERYTHING)), random.Random(1)
    flipped = [data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :] for at in rng.sample(range(100, len(data)), 50)]
    with irstore.Store("new.db") as new:
        for damaged in [b"", data[:-1], EXAMPLE.encode(), *flipped]:
            with pytest.raises(irstore.Error, match=r"is damaged|is not an exported module"):
                new.import_module(damaged)
        with pytest.raises(irstore.Error, match="newer release"):
            new.import_module(msgpack.packb(msgpack.unpackb(data) | {"version": 1000}))
    assert not Path("new.db").exists()


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_a_released_export_opens_whole(folder, store):
    store.import_module((folder / "everything.msgpack").read_bytes())
    assert store.show("everything") == printed(EVERYTHING)


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_a_released_store_opens_whole(folder, store):
    shutil.copy(folder / "store.sqlite", store.path)
    assert fsck.check(store.database) == []
    assert store.show("everything") == printed(EVERYTHING)
    ((output_hash, count),) = rows(store, "SELECT output_hash, rewrites FROM runs")
    assert store.show(output_hash) == (folder / "output.mlir").read_text()
    assert rows(store, "SELECT count(*) FROM rewrites WHERE run_id = 1") == [(count,)] != [(0,)]
    assert irstore.run(EVERYTHING, store=store).text == rewritten(EVERYTHING)
