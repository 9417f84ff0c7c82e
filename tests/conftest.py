import pytest

import irstore


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees the developer's store or shared cache."""
    monkeypatch.chdir(tmp_path)
    for name in ("IRSTORE_DB", "IRSTORE_REMOTE", "IRSTORE_REMOTE_READ_ONLY", "IRSTORE_MAX_SIZE"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def store(tmp_path):
    with irstore.Store(tmp_path / "store.db", warn=pytest.fail) as store:
        yield store
