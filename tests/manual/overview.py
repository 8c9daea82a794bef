"""The README's picture, from the demo's files and its fitted model."""

import pandas as pd
from matplotlib.figure import Figure

from pairlearn import load
from tests.manual.examples import ROOT

BLUE, PALE = "#0072B2", "#BBD6E8"


def overview(folder):
    pairs, target, new, truth = (
        pd.read_csv(folder / f"{name}.csv") for name in ("pairs", "target", "new_items", "truth")
    )
    model = load(folder / "diabetes.model")
    figure = Figure(figsize=(10, 2.9), dpi=130, layout="constrained")
    answers, values, result = figure.subplots(1, 3, width_ratios=(2.6, 2.8, 4.2))

    answers.set_axis_off()
    answers.set_title("Who is worse off?", loc="left", weight="bold")
    signs = {"first": ">", "second": "<", "tie": "="}
    lines = [f"{a}  {signs[winner]}  {b}" for a, b, winner in pairs.head(6).to_numpy()]
    answers.text(0, 0.93, "\n".join(lines), family="monospace", size=12, va="top", linespacing=1.6)
    answers.text(0, 0, f"{len(pairs):,} simulated answers", color="dimgrey")

    values.hist(target["progression"], 14, color=PALE, edgecolor="white")
    values.set_title("+ values with no names", loc="left", weight="bold")
    values.set(xlabel="Progression of diabetes", yticks=[])
    values.spines[["left", "top", "right"]].set_visible(False)

    predicted = model.predict(new)
    result.vlines(predicted, *model.predict_interval(new).T, color=PALE, label="90% interval")
    result.plot(predicted, truth["progression"], ".", color=BLUE, label="True value")
    result.set_title("→ predictions for new patients", loc="left", weight="bold")
    result.set(xlabel="Prediction, with no label")
    result.spines[["top", "right"]].set_visible(False)
    result.legend(loc="upper left", frameon=False, fontsize=9, borderpad=0, borderaxespad=0.2)
    figure.savefig(ROOT / "docs" / "figures" / "overview.png", metadata={"Software": None})
