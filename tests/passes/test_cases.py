"""Each file in cases/<pass>/ is run through that pass and checked by FileCheck against its own CHECK lines."""

import io
import sys
from pathlib import Path

import pytest
from filecheck.main import main as filecheck
from support import rewritten, rows

from irstore import run

CASES = sorted(Path(__file__).parent.glob("cases/*/*.mlir"))


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.parent.name}/{case.stem}")
def test_case(case, store, monkeypatch):
    text, (rewrite, *variant) = case.read_text(), case.stem.split(".")

    output = run(text, case.parent.name, store=store).text

    monkeypatch.setattr(sys, "stdin", io.StringIO(output))
    with pytest.raises(SystemExit, match=r"^0$"):
        filecheck(["filecheck", str(case)])
    assert output == rewritten(text, case.parent.name, verify_each=True)
    fired = {name for (name,) in rows(store, "SELECT rewrite FROM rewrites")}
    assert (rewrite in fired) != any(word.startswith("keep") for word in variant)
