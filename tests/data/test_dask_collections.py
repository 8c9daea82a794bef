"""On a real cluster, results are one machine's to within a millionth."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from distributed import Client, LocalCluster
from sklearn.base import clone

import pairlearn
from pairlearn import Comparisons, InputError, PairClassifier, PairRegressor, Similarities
from pairlearn._cli.main import main
from tests.synthetic import make_linear, make_people

pytestmark = [
    pytest.mark.slow,
    pytest.mark.usefixtures("small_samples", "client"),
    pytest.mark.xdist_group("dask"),
]
X, Y = make_linear(5_000, seed=0)
PEOPLE, SALARY = make_people(5_000, seed=0)
PEOPLE = PEOPLE.sort_index()
ORDER = Comparisons.simulate(Y, 500, random_state=0)
ALIKE = Similarities.simulate(Y > 0.6, 600, random_state=0)


@pytest.fixture(scope="module")
def client():
    """Its worker is in this process, which is quick to start, but all is sent to it over TCP."""
    settings = {
        "protocol": "tcp://",
        "host": "127.0.0.1",
        "dashboard_address": None,
        "silence_logs": 50,
    }
    # The scheduler has a small web server even with no dashboard.
    settings["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **settings) as cluster,
        Client(cluster) as client,
    ):
        yield client


def fitted_both_ways(model, lazy, whole, answers):
    return (clone(model).set_params(random_state=0).fit(each, answers) for each in (lazy, whole))


def assert_alike(found, expected):
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-6 * np.std(expected))


@pytest.mark.parametrize(
    "model", [PairRegressor(Y, n_folds=2), pairlearn.RiskApproximationRegressor(Y)]
)
def test_an_array(model, few_rounds):
    lazy = da.from_array(X, chunks=((1_200, 0, 3_000, 800), (3, 1)))
    remote, local = fitted_both_ways(model, lazy, X, ORDER)
    predicted = remote.predict(lazy)
    assert isinstance(predicted, da.Array)
    assert_alike(predicted.compute(), local.predict(X))
    assert remote.summary_["n_items"] == 5_000
    assert remote.score(lazy, ORDER) == local.score(X, ORDER)


def test_labels_correct_a_fit_as_they_do_in_memory():
    lazy, labels = da.from_array(X, chunks=1_500), {row: Y[row] for row in range(0, 5_000, 40)}
    pairs = Comparisons.simulate(Y + X[:, 3], 500, random_state=0)
    model = PairRegressor(Y, model="linear", random_state=0)
    remote, local = (clone(model).fit(each, pairs, labels) for each in (lazy, X))
    assert remote.summary_["judge_validity_upper"] < 1
    for key in ("checked", "judge_validity", "estimated_rmse", "item_rmse"):
        assert remote.summary_[key] == pytest.approx(local.summary_[key])
    assert_alike(remote.predict_interval(lazy).compute(), local.predict_interval(X))
    rows = remote.item_estimates_["row"]
    assert_alike(remote.item_estimates_["estimate"], local.item_estimates_["estimate"][rows])


def test_a_frame_with_categories_and_gaps():
    lazy, pairs = dd.from_pandas(PEOPLE, 4), Comparisons.simulate(SALARY, 500, random_state=0)
    remote, local = fitted_both_ways(PairRegressor(SALARY, model="linear"), lazy, PEOPLE, pairs)
    predicted = remote.predict(lazy)
    assert isinstance(predicted, dd.Series)
    assert predicted.compute().index.tolist() == PEOPLE.index.tolist()
    assert_alike(predicted.compute(), local.predict(PEOPLE))
    assert_alike(remote.predict_interval(lazy, 0.8).compute(), local.predict_interval(PEOPLE, 0.8))
    rows = remote.item_estimates_["row"]
    assert rows.tolist() == np.union1d(pairs.first, pairs.second).tolist()
    assert_alike(remote.item_estimates_["estimate"], local.item_estimates_["estimate"][rows])
    with pytest.raises(InputError, match="no column 'age'"):
        remote.predict(lazy.drop(columns="age"))
    with pytest.raises(InputError, match="coverage"):
        remote.predict_interval(lazy, coverage=90)


def test_classes_from_an_array_of_unknown_length():
    lazy, pairs = dd.from_array(X, 1_300).to_dask_array(), ALIKE
    remote, local = fitted_both_ways(PairClassifier(model="linear", majority="low"), lazy, X, pairs)
    assert_alike(remote.predict_proba(lazy).compute(), local.predict_proba(X))
    assert remote.predict(lazy).compute().tolist() == local.predict(X).tolist()
    assert remote.class_shares_.tolist() == local.class_shares_.tolist()


@pytest.mark.parametrize(
    ("model", "answers", "error"),
    [
        (pairlearn.TargetTransformRegressor(Y), ORDER, 0.15),
        (pairlearn.RankMatchRegressor(Y, penalty=0.001), ORDER, 0.02),
        (pairlearn.CIPSClassifier(penalty=0.01), ALIKE, 0.02),
        (pairlearn.SDClassifier(np.mean(Y > 0.6), penalty=0.01), ALIKE, 0.02),
        (pairlearn.SLLCClassifier(penalty=0.01), Y > 0.6, 1e-6),
    ],
)
def test_the_other_methods_see_a_sample_of_the_population(model, answers, error):
    remote, local = fitted_both_ways(model, lazy := da.from_array(X, 1_000), X, answers)
    expected = local.decision_function(X)
    assert (remote.decision_function(lazy).compute() - expected).std() < error * expected.std()


def test_a_worker_reports_a_bad_cell_and_a_doubt():
    bad = X.copy()
    bad[4_321, 1] = np.inf
    with pytest.raises(InputError, match="row position 4321, column '1'"):
        PairRegressor(Y, model="linear").fit(da.from_array(bad, 1_000), ORDER)
    words = pd.DataFrame({"x": X[:, 0], "rooms": (np.arange(5_000) % 4).astype(str)})
    words.loc[4_321, "rooms"] = "unsure"
    with pytest.warns(pairlearn.PairlearnWarning, match="position 4321, column 'rooms'"):
        PairRegressor(Y, model="linear").fit(dd.from_pandas(words, 3), ORDER)


def fatal(folder, visit):
    """Return a function for a block that kills another process's worker, from the given visit."""
    this_process = os.getpid()

    def read(block):
        with (log := Path(folder, "visits")).open("a") as file:
            file.write(".")
        if log.stat().st_size >= visit and os.getpid() != this_process:
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    return read


@pytest.fixture
def second_worker(client):
    """A worker in a process of its own."""
    options = "--host 127.0.0.1 --nthreads 1 --no-nanny --no-dashboard --name second"
    command = [sys.executable, "-m", "distributed.cli.dask_worker", client.scheduler.address]
    ports = ["--dashboard-address", "127.0.0.1:0"]
    with subprocess.Popen(
        [*command, *options.split(), *ports], stderr=subprocess.DEVNULL
    ) as worker:
        try:
            client.wait_for_workers(2, timeout=120)
            yield worker
        finally:
            worker.kill()


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_worker_killed_during_a_pass_changes_nothing(second_worker, tmp_path):
    lazy = da.from_array(X, 500).map_blocks(fatal(tmp_path, 16), meta=X[:0])
    with dask.annotate(workers=["second"], allow_other_workers=True):
        remote, local = fitted_both_ways(PairRegressor(Y, model="linear"), lazy, X, ORDER)
    assert second_worker.wait(10) == -signal.SIGKILL
    assert_alike(remote.predict(X), local.predict(X))


def test_the_commands_with_a_scheduler(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("items").mkdir()
    for k in range(3):
        PEOPLE[k * 2_000 : (k + 1) * 2_000].to_parquet(f"items/{k}.parquet")
    PEOPLE.to_csv("items.csv")
    pairs = Comparisons.simulate(SALARY, 500, random_state=0)
    sides = {"first": PEOPLE.index[pairs.first], "second": PEOPLE.index[pairs.second]}
    pd.DataFrame(sides | {"outcome": pairs.outcome}).to_csv("pairs.csv", index=False)
    found = []
    for items, option in (("items", f"--scheduler {client.scheduler.address}"), ("items.csv", "")):
        before = client.run(lambda dask_worker: dask_worker.state.executed_count)
        for line in (
            f"fit {items} pairs.csv --model linear -o m",
            f"predict m {items} -o p.csv",
        ):
            result = CliRunner().invoke(main, f"{line} {option}".split(), catch_exceptions=False)
            assert result.exit_code == 0, result.output
        after = client.run(lambda dask_worker: dask_worker.state.executed_count)
        assert (after != before) == bool(option)
        found.append(pd.read_csv("p.csv"))
    pd.testing.assert_frame_equal(*found, atol=1e-6)
