"""An experiment runs and writes its files. benchmarks/claims tries all the others."""

import pandas as pd
import pytest
from joblib import parallel_config

from benchmarks import results
from benchmarks.papers import table1
from benchmarks.papers.runner import Setting
from tests.synthetic import make_linear


@pytest.mark.slow
@pytest.mark.usefixtures("few_rounds")
def test_the_table_of_xu_et_al_in_small(tmp_path, monkeypatch, capsys):
    X, y = make_linear(100, seed=0)
    (tmp_path / "regression").mkdir()
    pd.DataFrame(X).assign(y=y).to_csv(tmp_path / "regression/housing.csv", index=False)
    monkeypatch.setattr(table1, "PUBLISHED", {"housing": table1.PUBLISHED["housing"]})
    monkeypatch.setattr(results, "FOLDER", tmp_path)
    with parallel_config("sequential"):
        table1.report(Setting(tmp_path, tmp_path / "out", 2))
    printed = capsys.readouterr().out
    assert printed.startswith("| ")
    assert "nan" not in printed
    assert set(pd.read_csv(tmp_path / "out.csv")["seed"]) == {0, 1}
    written = (tmp_path / "xu-table1.md").read_text("utf-8")
    assert written.startswith(printed.split("\n\n")[0])
    assert written.endswith(f"{results.machine()}.</small>\n")
