import json
import re
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from html import unescape
from threading import Barrier, BrokenBarrierError

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from pairlearn import (
    CIPSClassifier,
    Comparisons,
    InputError,
    PairClassifier,
    PairlearnWarning,
    PairRegressor,
    Similarities,
    load,
    plots,
    report,
    save,
)
from pairlearn._report.page import svg
from tests.synthetic import make_linear

X, y = make_linear(300, seed=0)
ORDER = Comparisons.simulate(y, 900, random_state=0)
ALIKE = Similarities.simulate(y > 0, 1_500, random_state=0)
ALL = [
    "validity",
    "accuracy",
    "calibration",
    "error",
    "curve",
    "features",
    "distribution",
    "judges",
]


def sections(page):
    return re.findall(r'<section id="(\w+)"', page)


def words(page):
    return " ".join(unescape(re.sub(r"<[^>]*>", "", page)).split())


@pytest.mark.slow
@pytest.mark.parametrize("name", ["linear_regressor", "linear_classifier"])
def test_a_saved_model_gives_the_same_whole_page(name, request, tmp_path):
    model = request.getfixturevalue(name)
    save(model, tmp_path / "m")
    page = report(model, tmp_path / "page.html")
    assert report(load(tmp_path / "m")) == page == (tmp_path / "page.html").read_text("utf-8")
    assert sections(page) == ALL[name == "linear_classifier" :]
    assert f"It got {model.summary_['held_out_accuracy']:.1%} right" in words(page)
    assert not re.search(r'https?:|src=|href="[^#]|url\([^#]', page)
    assert len(ids := re.findall(r' id="([^"]*)"', page)) == len(set(ids))


@pytest.mark.slow
def test_neither_the_file_nor_the_page_holds_an_id_or_a_cell(awkward, people, tmp_path):
    save(awkward, tmp_path / "m")
    manifest, page = zipfile.ZipFile(tmp_path / "m").read("manifest.json").decode(), report(awkward)
    assert sections(page) == ["warnings", *ALL]
    for text in (json.dumps(json.loads(manifest)["warnings"]), words(page)):
        assert "is not a number" in text
        assert "looks like an id" in text
        assert "ask-Ann" not in text
        assert "row position" not in text
    assert not any(f'"{name}"' in manifest for name in people[0].index)


def test_answers_that_are_noise_get_a_plain_no(no_pictures):
    coins = np.random.default_rng(0).random(ORDER.n_pairs) < 0.5
    pairs = Comparisons(ORDER.first, ORDER.second, coins, n_items=len(y))
    with pytest.warns(PairlearnWarning, match="no better than by chance"):
        model = PairRegressor(y, model="linear", random_state=0).fit(X, pairs)
    assert "<h1>Don't rely on this model.</h1>" in unescape(report(model))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "features", "pairs", "lacking", "said"),
    [
        (PairRegressor(), None, ORDER, {"features"}, "percentile points"),
        (PairClassifier(), None, ALIKE, {"validity", "features"}, "of the compared items"),
        (
            PairRegressor(y, model="linear", penalty=1, n_folds=0),
            X,
            ORDER,
            set(),
            "not been checked",
        ),
        (
            CIPSClassifier(),
            X,
            ALIKE,
            set(ALL) - {"accuracy", "distribution"},
            "hold no answers out",
        ),
    ],
    ids=["values alone", "classes alone", "no folds", "published"],
)
def test_other_fits_show_what_they_have(model, features, pairs, lacking, said):
    page = report(model.set_params(random_state=0).fit(features, pairs))
    assert sections(page) == [name for name in ALL if name not in lacking]
    assert said in words(page)


def test_dates_and_words_have_shapes_in_their_own_terms():
    rng = np.random.default_rng(0)
    notes = [
        " ".join(each)
        for each in rng.choice(["superb", *(f"word{k}" for k in range(20))], (300, 5))
    ]
    days = pd.Timestamp("2010-01-01") + pd.to_timedelta((400 * X[:, 0]).round(), "D")
    table = pd.DataFrame({"hired": days, "notes": notes})
    value = X[:, 0] + 2 * table.notes.str.contains("superb") + rng.normal(0, 0.5, 300)
    model = PairRegressor(value, model="linear", random_state=0)
    model.fit(table, Comparisons.simulate(value, 1_500, random_state=0))
    assert ">superb</text>" in svg(partial(plots.shape, model, "notes"), 2.5, "a")
    assert ">2010</text>" in svg(partial(plots.shape, model, "hired"), 2.5, "b")


@pytest.mark.slow
def test_each_plot_draws_the_models_figures_on_the_given_axes(awkward, linear_classifier):
    for name in set(plots.__all__) - {"labels", "estimates", "leaderboard", "anchors", "plan"}:
        for model in (awkward, linear_classifier):
            ax = Figure().add_subplot()
            assert getattr(plots, name)(model, ax=ax) is ax
            assert ax.has_data()
    bars = plots.accuracy(awkward, Figure().add_subplot()).patches
    assert [bar.get_width() for bar in bars[:2]] == [awkward.summary_["held_out_accuracy"], 0.5]
    with pytest.raises(InputError, match=r"no shape of 'height'\. It keeps those of '"):
        plots.shape(linear_classifier, "height")
    for function in (plots.accuracy, report):
        with pytest.raises(InputError, match="an unfitted PairRegressor"):
            function(PairRegressor())


def test_a_shape_stays_within_the_data():
    """At a given size, more carats mean less. Yet the diamonds with more carats cost more."""
    size, extra = X[:, 0], X[:, 1]
    table = pd.DataFrame({"size": size, "carat": size + 0.2 * extra})
    price = 3 * table["size"] - 2 * table["carat"] + 0.1 * X[:, 2]
    model = PairRegressor(price, model="linear", random_state=0)
    model.fit(table, Comparisons.simulate(price, 2_000, random_state=0))
    carats, found = plots.shape(model, "carat", Figure().add_subplot()).lines[0].get_data()
    expected = np.polyval(np.polyfit(table["carat"], price, 1), carats)
    np.testing.assert_allclose(found, expected, atol=0.25)


@pytest.mark.slow
def test_the_labels_are_plotted_in_groups_or_counted(no_pictures):
    model = PairRegressor(y, model="linear", random_state=0).fit(X, ORDER, dict(enumerate(y[:52])))
    found = plots.labels(model, Figure().add_subplot()).containers[0].lines[0].get_ydata()
    assert len(found) == 10
    assert found.mean() == pytest.approx(y[:52].mean(), abs=0.15)
    assert not np.isin(found, y).any()
    names = np.where(y > 0.5, "a", "b")[:52]
    pairs = Similarities.simulate(y > 0.5, 1_500, random_state=0)
    model = PairClassifier(model="linear", random_state=0).fit(X, pairs, dict(enumerate(names)))
    assert "labels" in sections(report(model))
    assert plots.labels(model, Figure().add_subplot()).get_ylabel() == "Label"
    for labels in (names, np.where(names == "a", "z", "b")):
        confusion = model.name_classes(X[:52], labels)._result.diagnostics.confusion
        assert confusion.sum(axis=1).tolist() == np.unique(labels, return_counts=True)[1].tolist()
    with pytest.raises(InputError, match="needs 10 labels"):
        plots.labels(PairRegressor().fit(None, ORDER))


def test_pictures_drawn_in_threads_leave_matplotlib_as_it_was():
    before, both_in = matplotlib.rcParams["svg.fonttype"], Barrier(2, timeout=0.2)
    salts = []

    def plot(ax):
        with suppress(BrokenBarrierError):  # It holds only if both threads draw at once.
            both_in.wait()
        salts.append(matplotlib.rcParams["svg.hashsalt"])

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(partial(svg, plot, 1.0), "ab"))
    assert sorted(salts) == ["a", "b"]
    assert matplotlib.rcParams["svg.fonttype"] == before != "none"
