import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from pairlearn import Comparisons, InputError, PairlearnWarning, PairRegressor, load, save
from pairlearn._data.encoders.encoder import Encoder
from pairlearn._data.tables.frames import as_table

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
FILLER = "the film was and plot acting music rather quite ending story scenes cast overall".split()  # noqa: SIM905


def reviews(n, seed, good=("superb", "lovely"), bad=("dreadful", "boring")):
    rng = np.random.default_rng(seed)
    level, shop = rng.integers(5, size=n), rng.choice(["x", "y"], n)
    words = ([*rng.choice(good, k), *rng.choice(bad, 4 - k), *rng.choice(FILLER, 6)] for k in level)
    frame = pd.DataFrame(
        {"review": [" ".join(rng.permutation(each)) for each in words], "shop": shop}
    )
    return frame, level + (shop == "x") + 0.3 * rng.standard_normal(n)


X, y = reviews(300, 0)
PAIRS = Comparisons.simulate(y, 1_500, random_state=0)


def test_the_weights_are_scikit_learns_without_words_that_one_text_has():
    texts = X[["review"]].copy()
    texts.loc[0, "review"] += " Zanzibar"
    table = as_table(texts, "X")
    encoder = Encoder.fit(table)
    peer = TfidfVectorizer(sublinear_tf=True, min_df=2)
    expected = peer.fit_transform(texts["review"]).toarray()
    (words,) = encoder.features
    assert set(words.terms) == set(peer.vocabulary_)
    order = [peer.vocabulary_[term] for term in words.terms]
    np.testing.assert_allclose(encoder.encode(table), 4 * expected[:, order], rtol=1e-5)


@pytest.mark.parametrize("kind", ["auto", "trees"])
def test_text_is_learned_beside_other_columns_and_saved(kind, tmp_path):
    new, truth = reviews(500, 1)
    new.loc[:1, "review"] = [None, new["review"][1] + " unheard"]
    model = PairRegressor(y, model=kind, random_state=0).fit(X, PAIRS)
    assert np.mean((model.predict(new) - truth) ** 2) < 0.12 * truth.var()
    save(model, tmp_path / "m")
    np.testing.assert_array_equal(load(tmp_path / "m").predict(new), model.predict(new))
    assert model.predict(new[:0]).shape == (0,)


def test_long_names_of_a_few_levels_stay_categories():
    levels = np.where(y > 2, "Strongly agree with that", "Neither agree nor disagree")
    (feature,) = Encoder.fit(as_table(pd.DataFrame({"a": levels}), "X")).features
    assert len(feature.levels) == 2


def test_embeddings_without_the_extra_or_without_text(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(ImportError, match=r"\.\[text\]"):
        PairRegressor(embeddings="absent").fit(X, PAIRS)
    with pytest.warns(PairlearnWarning, match="no column of free text"):
        PairRegressor(embeddings="absent", model="linear").fit(
            (y + (X["shop"] == "x")).to_frame(), PAIRS
        )


@pytest.mark.filterwarnings("default")  # The libraries' own warnings are not ours to fail on.
@pytest.mark.extras
def test_embeddings_carry_over_to_words_that_the_fit_never_saw(tmp_path):
    pytest.importorskip("sentence_transformers", reason="needs the extra 'text'")
    model = PairRegressor(y, model="linear", embeddings=MODEL, random_state=0).fit(X, PAIRS)
    new, truth = reviews(100, 1, good=("wonderful", "excellent"), bad=("awful", "tedious"))
    assert np.corrcoef(model.predict(new), truth)[0, 1] > 0.7
    save(model, tmp_path / "m")
    np.testing.assert_array_equal(load(tmp_path / "m").predict(new), model.predict(new))
    with pytest.raises(InputError, match="can't be loaded"):
        PairRegressor(embeddings=str(tmp_path)).fit(X, PAIRS)


def test_a_prediction_says_what_it_could_not_read():
    model, new = PairRegressor(y, model="linear").fit(X, PAIRS), reviews(5, 1)[0]
    for column in ("review", "shop"):
        with pytest.warns(PairlearnWarning, match=f"column '{column}': every cell is empty"):
            model.predict(new.assign(**{column: None}))
    new.loc[[1, 3], "review"] = "mots jamais vus"
    with pytest.warns(PairlearnWarning, match="position 1, column 'review'.*no word.*2 rows"):
        unknown = model.predict(new)
    new.loc[[1, 3], "review"] = None
    np.testing.assert_array_equal(unknown, model.predict(new))
