"""The code in the README and the docs runs as written."""

import os
import re
import shlex
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from pairlearn import Comparisons, PairlearnWarning, PairRegressor
from pairlearn._cli import example_data
from pairlearn._cli.main import main
from tests.chat_server import ChatServer, completion, text_of
from tests.visitors import Visitor, collecting

ROOT = Path(__file__).parents[1]


def code(page, language, photos=False):
    text = (ROOT / page).read_text(encoding="utf-8")
    blocks = re.findall(rf"^```{language}\n(.*?)^```", text, flags=re.DOTALL | re.MULTILINE)
    blocks = [block for block in blocks if ("image_embeddings" in block) == photos]
    assert blocks
    return "\n".join(blocks)


@pytest.mark.slow
def test_the_tutorial_in_python(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(code("docs/tutorial.md", "python"), {})
    assert Path("progression.model").is_file()


@pytest.mark.extras
@pytest.mark.filterwarnings("default", "error::pairlearn.PairlearnWarning")
def test_the_tutorials_photos(tmp_path, monkeypatch):
    pytest.importorskip("transformers", reason="needs the extra vision")
    monkeypatch.chdir(tmp_path)
    names = {"np": np, "pd": pd, "Comparisons": Comparisons, "PairRegressor": PairRegressor}
    exec(code("docs/tutorial.md", "python", photos=True), names)
    assert names["viewer"].summary_["better_than_chance"]


def test_the_example_of_answers_from_people():
    with pytest.warns(PairlearnWarning, match="turned round: 'c'"):
        exec(code("docs/people.md", "python"), names := {})
    assert names["model"].judges_["verdict"].tolist() == ["sound", "sound", "reversed"]


def test_the_example_of_labels():
    exec(code("docs/labels.md", "python"), names := {})
    before, after = (names[name].summary_ for name in ("unchecked", "checked"))
    assert (before["checked"], after["checked"]) == (False, True)
    assert names["true"] == pytest.approx(after["item_rmse"], rel=0.3)
    errors = names["unchecked"].item_estimates_["estimate"] - names["y"]
    assert errors.std() > 1.5 * max(names["true"], before["item_rmse"])
    assert after["judge_validity"] == pytest.approx((2 / 4.25) ** 0.5, abs=0.2)


def test_the_example_of_a_layout():
    exec(code("docs/pairs.md", "python"), names := {})
    age, pairs = names["X"]["age"].to_numpy(float), names["pairs"]
    assert len(age) == 3
    assert (age[pairs.first] > age[pairs.second]).tolist() == pairs.outcome.tolist()


@pytest.mark.slow
def test_the_examples_of_the_report_rounds_and_privacy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for page in ("report", "privacy", "rounds"):
        exec(code(f"docs/{page}.md", "python"), names := {})
    assert "Diabetes" in Path("report.html").read_text("utf-8")
    assert names["model"].summary_["n_pairs"] == 500


@pytest.mark.extras
def test_the_examples_of_a_convolutional_network_and_of_calibration():
    pytest.importorskip("torch", reason="needs the extra torch")
    exec(code("docs/networks.md", "python"), names := {})
    assert np.mean(names["digits"] == names["y"][600:]) > 0.9
    assert names["values"] == pytest.approx(np.exp(10.5 + np.arctanh([-0.3, 0.4]) * 0.86), rel=0.06)


@pytest.mark.slow
def test_the_example_of_a_function_as_the_judge(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(code("docs/asking.md", "python"), names := {})
    assert (names["pairs"].n_pairs, Path("bmi.db").is_file()) == (300, True)


@pytest.mark.slow
def test_the_example_of_dask():
    exec(code("docs/scale.md", "python"), names := {})
    assert np.corrcoef(names["predictions"].compute(), names["y"])[0, 1] > 0.99


@pytest.mark.slow
@pytest.mark.filterwarnings("default", "error::pairlearn.PairlearnWarning")
def test_the_guide_to_shipping_with_its_shap_values(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(code("docs/shipping.md", "python"), names := {})
    model, explanation = names["model"], names["explanation"]
    assert names["prediction"] == pytest.approx(model.predict(names["flat"]))
    totals = explanation.values.sum(axis=1) + explanation.base_values
    assert totals == pytest.approx(model.predict(names["flats"][:3]))
    assert np.sign(explanation.values[:, 0]).tolist() == [1, -1, -1]  # A large flat, and two small
    assert 0.5 < names["picked"] < names["larger"]


def test_the_example_of_the_papers_methods():
    exec(code("docs/papers.md", "python"), names := {})
    assert np.mean(names["cips"].predict(names["X"]) == names["y"]) > 0.95


def shell(script):
    """Run lines of `cd` and `pairlearn` in this process, and return what they print."""
    printed = []
    for line in filter(None, script.splitlines()):
        program, *arguments = shlex.split(line)
        if program == "cd":
            os.chdir(*arguments)
            continue
        result = CliRunner().invoke({"pairlearn": main}[program], arguments)
        assert result.exit_code == 0, result.output
        printed += result.stdout.splitlines()
    return printed


@pytest.mark.slow
def test_the_findings_from_the_demos_survey(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example_data.write_survey(Path())
    printed, shown = shell(code("docs/findings.md", "sh")), code("docs/findings.md", "text")
    assert printed[-3:] == shown.splitlines()[-3:]
    exec(code("docs/findings.md", "python"), names := {})
    assert names["slopes"]["lower"][1] < 0.08 < names["slopes"]["upper"][1]
    assert names["odds"]["upper"][-1] < 0


def test_the_leaderboard_of_the_demos_battles(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example_data.write_battles(Path())
    page = "docs/leaderboards.md"
    printed, shown = shell(code(page, "sh")), code(page, "text").splitlines()
    assert printed[: len(shown)] == shown
    exec(code(page, "python"), names := {})
    assert len(names["by_category"]) == 2 * len(names["table"]["name"])
    assert names["camps"].segments["n_judges"].tolist() == [12, 8]


@pytest.mark.slow
def test_the_guide_to_marking(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example_data.write_essays(Path())
    page = "docs/marking.md"
    printed, shown = shell(code(page, "sh")), code(page, "text").splitlines()
    assert [line for line in shown if line not in printed] == []
    exec(code(page, "python"), names := {})
    assert set(names["table"]["grade"]) == {"Pass", "Fail"}
    assert "Year 7" in Path("marks.html").read_text("utf-8")

    essay = "|".join(map(re.escape, pd.read_csv("items.csv")["essay"]))
    serving = shlex.split(code(page, "bash"))[2:]
    with collecting(".", *serving) as (_, link, _), closing(Visitor(link)) as ann:
        ann.go("?judge=Ann")
        for _ in range(140):
            left, right = re.findall(essay, ann.page.text)
            ann.press("left" if len(left) > len(right) else "right")
    study = "pairlearn leaderboard study.db --anchors anchors.csv --grades grades.csv"
    assert "grade_probability" in shell(study)[0]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::pairlearn.PairlearnWarning")
def test_the_guide_to_evaluating_language_models(tmp_path, monkeypatch, few_rounds):
    monkeypatch.chdir(tmp_path)
    example_data.write_replies(Path())
    page = "docs/evaluating.md"
    printed, shown = shell(code(page, "sh")), code(page, "text").splitlines()
    assert printed[: len(shown)] == shown
    assert list(pd.read_csv("scores.csv")) == ["id", "prediction_a", "prediction_b"]
    exec(code(page, "python"), names := {})
    assert names["is_better"]

    def is_right(text):
        return [eval(x) == int(y) for x, y in re.findall(r"(\d+ [+*] \d+) is (\d+)", text)]

    asking, serving, gate, sampling, _ = filter(None, code(page, "bash").splitlines())
    with ChatServer(lambda body: completion("AB"[is_right(text_of(body))[1]])) as server:
        shell(f"{asking} --base-url {server.url}")
    with collecting(".", *shlex.split(serving)[2:]) as (_, link, _), closing(Visitor(link)) as ann:
        ann.go("?judge=Ann")
        for _ in range(100):
            left, right = is_right(ann.page.text)
            ann.press("equal" if left == right else "left" if left else "right")
    assert any("100 answers of the trusted" in line for line in shell(f"{gate}\n{sampling}"))
    assert len(pd.read_csv("sample.csv")) == 200


@pytest.mark.slow
def test_the_demo_the_tutorial_on_its_files_and_the_readme(tmp_path, monkeypatch, few_rounds):
    """These are one test because the demo is slow."""
    monkeypatch.chdir(tmp_path)
    lines = shell(code("docs/tutorial.md", "sh"))
    hint = next(k for k, line in enumerate(lines) if line.startswith("  pairlearn predict"))
    figures = [float(line.split()[-1].rstrip("%")) for line in lines[:hint] if ", from " in line]
    rmse, rmse_with_labels, error, error_with_labels = figures
    assert rmse < 1.05 * rmse_with_labels
    assert error < error_with_labels + 1.5
    measured = shell("pairlearn evaluate digits.model new_items.csv --truth truth.csv")
    os.chdir(tmp_path)
    assert len(shell(lines[hint])) == 1 + 89
    assert f"Error {error}%" in " ".join(" ".join(measured).split())
    for folder, header in (("diabetes", "lower,upper"), ("digits", "probability")):
        assert (
            Path("demo", folder, "predictions.csv")
            .read_text()
            .startswith(f"id,prediction,{header}\n")
        )
    monkeypatch.chdir("demo/diabetes")
    assert Path("report.html").is_file()
    exec(code("README.md", "python"), names := {})
    assert names["bounds"].shape == (89, 2)


@pytest.mark.parametrize(
    "page", sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]), ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\(([\w/.]+)#?([\w-]*)\)", page.read_text(encoding="utf-8")
    ):
        assert (page.parent / target).is_file()
        if anchor:
            titles = re.findall("(?m)^#+ (.*)", (page.parent / target).read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w-]", "", t.lower().replace(" ", "-")) for t in titles]


def test_the_example_of_collecting_from_python(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(code("docs/collecting.md", "python"), names := {})
    assert list(names["answers"]) == ["first", "second", "outcome", "judge", "sampling"]
