import pytest

import irstore
from irstore.ir.declare import DECLARED, FORMS
from irstore.ir.graph import NO_USES


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees the developer's store or shared cache."""
    monkeypatch.chdir(tmp_path)
    for name in ("IRSTORE_DB", "IRSTORE_REMOTE", "IRSTORE_REMOTE_READ_ONLY", "IRSTORE_MAX_SIZE"):
        monkeypatch.delenv(name, raising=False)
    yield
    assert not NO_USES


@pytest.fixture
def own_declarations():
    """Forget the ops that a test declares in its own dialects."""
    yield
    for name in [name for name in DECLARED if name.startswith(("loose.", "cell."))]:
        del DECLARED[name]
    FORMS.clear()


@pytest.fixture
def store(tmp_path):
    with irstore.Store(tmp_path / "store.db", warn=pytest.fail) as store:
        yield store
