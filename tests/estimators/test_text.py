import re
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from pairlearn import Comparisons, PairlearnWarning, PairRegressor, load, save
from pairlearn._data.encoders.encoder import Encoder
from pairlearn._data.encoders.text import Tfidf
from pairlearn._data.tables.frames import as_table
from pairlearn._utils import extras
from tests.media import reviews

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
GOOD = str.split(
    "superb lovely wonderful excellent great brilliant charming delightful splendid marvellous "
    "fantastic terrific beautiful stunning gripping moving enjoyable outstanding magnificent fine "
    "amazing perfect impressive glorious fabulous pleasant inspiring good fun masterful "
    "captivating exquisite sublime awesome admirable witty joyful nice thrilling flawless"
)
BAD = str.split(
    "dreadful boring awful tedious poor terrible horrible dull bad disappointing lousy weak "
    "atrocious pointless annoying clumsy abysmal mediocre bland tiresome unwatchable stupid "
    "miserable ugly pathetic irritating lifeless shallow worthless dismal appalling forgettable "
    "messy painful incoherent lame sloppy horrendous unpleasant rubbish"
)
X, y = reviews(300, 0)
PAIRS = Comparisons.simulate(y, 1_500, random_state=0)


def test_the_weights_are_scikit_learns_without_words_that_one_text_has():
    texts = X[["review"]].copy()
    texts.loc[0, "review"] += " Zanzibar"
    table = as_table(texts, "X")
    encoder = Encoder.fit(table)
    peer = TfidfVectorizer(sublinear_tf=True, min_df=2)
    expected = peer.fit_transform(texts["review"]).toarray()
    words = encoder.features[0]
    assert set(words.terms) == set(peer.vocabulary_)
    order = [peer.vocabulary_[term] for term in words.terms]
    np.testing.assert_allclose(words.encode(table), 4 * expected[:, order], rtol=1e-5)


def test_text_is_learned_beside_other_columns_and_saved(tmp_path):
    new, truth = reviews(500, 1)
    new.loc[:1, "review"] = [None, new["review"][1] + " unheard"]
    model = PairRegressor(y, model="linear", n_folds=2, random_state=0).fit(X, PAIRS)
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
    with pytest.raises(ImportError, match=r"pairlearn\[text\]"):
        PairRegressor(embeddings="absent").fit(X, PAIRS)
    with pytest.warns(PairlearnWarning, match="no column of free text"):
        PairRegressor(embeddings="absent", model="linear").fit(
            (y + (X["shop"] == "x")).to_frame(), PAIRS
        )


def verdicts(good, bad):
    """As in real text, the words that matter are too rare to be learned one by one."""
    texts = [f"The film was {word}." for word in (*good, *bad)]
    signs = np.repeat([1.0, -1.0], [len(good), len(bad)])
    return pd.DataFrame({"review": texts}), signs + 0.1 * np.sin(np.arange(len(signs)))


@pytest.mark.filterwarnings("default")  # The libraries' own warnings are not ours to fail on.
@pytest.mark.extras
def test_embeddings_carry_over_to_words_that_the_fit_never_saw(tmp_path):
    pytest.importorskip("sentence_transformers", reason="needs the extra 'text'")
    X, y = verdicts(GOOD[::2], BAD[::2])
    pairs = Comparisons.simulate(y, 400, random_state=0)
    plain, model = (
        PairRegressor(y, model="linear", embeddings=name, random_state=0) for name in (None, MODEL)
    )
    new, truth = verdicts(GOOD[1::2], BAD[1::2])
    with pytest.warns(PairlearnWarning, match="chance"):
        assert np.corrcoef(plain.fit(X, pairs).predict(new), truth)[0, 1] < 0.4
    assert np.corrcoef(model.fit(X, pairs).predict(new), truth)[0, 1] > 0.7
    save(model, tmp_path / "m")
    np.testing.assert_array_equal(load(tmp_path / "m").predict(new), model.predict(new))
    (column,) = model._result.encoder.pretrained
    assert re.fullmatch("[0-9a-f]{40}", column.revision)


def test_a_prediction_says_what_it_could_not_read():
    model, new = PairRegressor(y, model="linear", n_folds=2).fit(X, PAIRS), reviews(5, 1)[0]
    for column in ("review", "shop"):
        with pytest.warns(PairlearnWarning, match=f"column '{column}': every cell is empty"):
            model.predict(new.assign(**{column: None}))
    new.loc[[1, 3], "review"] = "mots jamais vus"
    with pytest.warns(PairlearnWarning, match="position 1, column 'review'.*no word.*2 rows"):
        model.predict(new)


def test_a_library_that_would_run_a_models_code_is_refused(monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: name)
    monkeypatch.setattr(extras, "version", lambda name: "5.1.2")
    with pytest.raises(ImportError, match="before version 6 runs code"):
        PairRegressor(embeddings="absent").fit(X, PAIRS)


def test_text_with_no_spaces_between_its_words_is_read_by_character():
    signs = {
        word: chr(0x4E00 + k) * 2
        for k, word in enumerate(dict.fromkeys(" ".join(X["review"]).split()))
    }
    fitting, (new, truth) = X.copy(), reviews(200, 1)
    for each in (fitting, new):
        each["review"] = ["".join(map(signs.get, text.split())) + "。" for text in each["review"]]
    model = PairRegressor(y, model="linear", random_state=0).fit(fitting, PAIRS)
    assert np.mean((model.predict(new) - truth) ** 2) < 0.12 * truth.var()
    released = Tfidf.from_state("t", {"terms": ["北京"], "rarities": [1.0]})
    assert released.encode(as_table(pd.DataFrame({"t": ["in 北京"]}), "X")).any()
