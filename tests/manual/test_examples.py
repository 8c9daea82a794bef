"""Every example in the manual runs, and prints what the page shows."""

import shutil

import numpy as np
import pandas as pd
import pytest

from pairlearn._score import boosting
from tests.manual import examples

pytestmark = [
    pytest.mark.slow,
    pytest.mark.xdist_group("manual"),
    # Other libraries, such as shap and transformers, have warnings of their own.
    pytest.mark.filterwarnings("default"),
]
NEEDS = {"docs/guides/media.md": "transformers", "docs/guides/networks.md": "torch"}
CLAIMS = {}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The demo's folder, and what it printed. No page shows a figure of its two models."""
    folder = tmp_path_factory.mktemp("demo")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(boosting, "_MOST_ROUNDS", 6)
        return folder, examples.shell(f"pairlearn demo --out '{folder}/pairlearn-demo'")


def test_the_demo_rivals_models_with_labels_and_its_first_hint_works(demo):
    lines = demo[1].splitlines()
    rmse, rmse_with_labels, error, error_with_labels = (
        float(line.split()[-1].rstrip("%"))
        for line in lines
        if line.startswith(("  pairlearn, from", "  linear regression,", "  boosted trees,"))
    )
    assert rmse < 1.05 * rmse_with_labels
    assert error < error_with_labels + 1.5
    hint = next(line for line in lines if line.startswith("  pairlearn predict"))
    assert len(examples.shell(hint).splitlines()) == 1 + 89


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=[pytest.mark.extras] * (page in NEEDS))
        for page in filter(examples.has_examples, examples.PAGES)
    ],
)
def test_a_page(page, demo, tmp_path):
    if page in NEEDS:
        pytest.importorskip(NEEDS[page], reason="needs an extra")
    shutil.copytree(demo[0], tmp_path, dirs_exist_ok=True)
    names, outputs = examples.run(page, tmp_path)

    # Other versions of the libraries change the last digits, and analyze's random draws.
    share, digits = (0.35, 20) if "findings" in page else (0.05, 2.5)
    for output in outputs:
        for shown, printed in output.passages():
            assert printed, f"{page} shows\n{shown}\nbut the example prints\n{output.printed}"
            for (x, digit), (y, _) in zip(*map(examples.numbers, (shown, printed)), strict=True):
                assert y == pytest.approx(x, rel=share, abs=digits * min(digit, 0.1)), printed
    if claims := CLAIMS.get(page):
        claims(tmp_path / "pairlearn-demo", **names)


def of(page):
    """Mark a check of what the page says in words. It gets the demo's folder and the variables."""
    page = f"docs/{page}.md"
    assert page in examples.PAGES
    return lambda function: CLAIMS.setdefault(page, function)


@of("guides/checking")
def labels_correct_the_error(demo, checked, unchecked, y, **_):
    assert (unchecked.summary_["checked"], checked.summary_["checked"]) == (False, True)
    assert (unchecked.item_estimates_["estimate"] - y).std() > 2 * unchecked.summary_["item_rmse"]
    assert checked.summary_["judge_validity"] == pytest.approx((2 / 4.25) ** 0.5, abs=0.2)


@of("guides/evaluating")
def both_replies_get_a_score(demo, **_):
    assert list(pd.read_csv(demo / "replies/scores.csv")) == ["id", "prediction_a", "prediction_b"]


@of("guides/findings")
def school_lowers_the_odds_of_poverty(demo, odds, **_):
    assert odds["upper"][-1] < 0
    assert list(pd.read_stata(demo / "survey/draws.dta"))[1:] == [
        f"value_{k + 1}" for k in range(48)
    ]


@of("guides/collect")
def the_links_suit_a_mail_merge(demo, **_):
    assert {"name", "link", "email"} <= set(pd.read_csv(demo / "flats/links.csv"))


@of("guides/media")
def blur_is_learned(demo, predicted, blur, **_):
    assert np.corrcoef(predicted, blur[40:])[0, 1] > 0.7


@of("guides/networks")
def digits_are_learned(demo, digits, y, **_):
    assert np.mean(digits == y[600:]) > 0.9


@of("guides/shipping")
def shap_adds_up_to_the_prediction(demo, explanation, model, flats, **_):
    totals = explanation.values.sum(axis=1) + explanation.base_values
    assert totals == pytest.approx(model.predict(flats[:3]))
