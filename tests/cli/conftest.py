import shlex

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from pairlearn import Comparisons, Similarities
from pairlearn._cli.main import main
from tests.synthetic import bands


@pytest.fixture
def run(tmp_path, monkeypatch, people, newcomers, few_rounds):
    """Run a command in a folder of tidy files, and check its exit status."""
    monkeypatch.chdir(tmp_path)
    (X, y), (new, truth) = people, newcomers
    X.to_csv("items.csv")
    new.to_csv("new.csv")
    pd.DataFrame({"salary": np.sort(y)}).to_csv("target.csv", index=False)
    pd.DataFrame({"salary": truth}, new.index)[::-1].to_csv("truth.csv")
    pd.DataFrame({"band": bands(truth)}, new.index)[::-1].to_csv("bands.csv")
    pd.DataFrame({"band": bands(y)}, X.index)[29::-1].to_csv("labels.csv")

    def write(name, pairs, **answer):
        sides = {"first": X.index[pairs.first], "second": X.index[pairs.second]}
        pd.DataFrame(sides | answer).to_csv(name, index=False)

    pairs = Comparisons.simulate(y, 2_000, random_state=0)
    write("pairs.csv", pairs, winner=np.where(pairs.outcome, "first", "second"))
    pairs = Similarities.simulate(bands(y), 2_000, random_state=0)
    write("alike.csv", pairs, same=np.where(pairs.same, "yes", "no"))

    def run(line, status=0):
        result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run
