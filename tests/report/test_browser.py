"""The page in headless Chromium."""

import json
import os
import re
import subprocess
from html import escape, unescape

import numpy as np
import pytest

from pairlearn import leaderboard, report
from tests.chromium import BROWSER, FLAGS
from tests.leaderboard.scripts import judged
from tests.synthetic import ODD_NAMES

# The page allows no script, so frames of both widths hold it, and the script is outside them.
SCRIPT = """onload = () => {
  const found = [...document.querySelectorAll("iframe")].map(frame => {
    const page = frame.contentDocument, all = name => [...page.querySelectorAll(name)];
    const box = element => element.getBoundingClientRect();
    const outside = text => {
      const own = box(text), picture = box(text.ownerSVGElement);
      return own.left < picture.left - 2 || own.right > picture.right + 2;
    };
    return {
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
      pictures: all("svg").map(each => box(each).width),
      smallest: Math.min(...all("text").map(t => parseFloat(t.style.fontSize)
        * t.getScreenCTM().a || Infinity).filter(size => size > 1)),
      clipped: all("text").filter(outside).map(each => each.textContent),
      labels: all("text").map(each => each.textContent),
      cells: all("td").map(each => each.textContent),
      narrowest_name: Math.min(...all("td.name").map(each => box(each).width)),
      title: page.title,
      foreign: all("script, img, i").length,
      loads: frame.contentWindow.performance.getEntriesByType("resource").length,
    };
  });
  document.body.textContent = JSON.stringify(found);
};"""


pytestmark = [pytest.mark.slow, pytest.mark.skipif(not BROWSER, reason="needs Chromium")]


def on_phone_and_desktop(html, tmp_path):
    page = escape(html)
    frames = "".join(f'<iframe width="{width}" srcdoc="{page}"></iframe>' for width in (360, 1280))
    (path := tmp_path / "frames.html").write_text(
        f'<meta charset="utf-8"><script>{SCRIPT}</script><body>{frames}', "utf-8"
    )
    command = [BROWSER, *FLAGS, "--headless", "--dump-dom"]
    command += [f"--user-data-dir={tmp_path / 'profile'}", path.as_uri()]
    command += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    shown = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    return json.loads(unescape(re.search("<body>(.*)</body>", shown, re.DOTALL)[1]))


def test_the_page_fits_a_phone_and_a_desktop_and_names_stay_text(awkward, tmp_path):
    for found in on_phone_and_desktop(report(awkward, title="</title><i>Pay"), tmp_path):
        assert (found["overflow"], found["foreign"], found["loads"]) == (0, 0, 0)
        assert len(found["pictures"]) >= 8
        assert min(found["pictures"]) > 270
        assert 8.5 < found["smallest"] < 16
        assert found["clipped"] == []
        assert set(ODD_NAMES) <= set(found["labels"]) & set(found["cells"])
        assert found["title"] == "</title><i>Pay"


@pytest.mark.filterwarnings("ignore::pairlearn.PairlearnWarning")
def test_so_does_a_leaderboards(tmp_path, seed):
    names = [*ODD_NAMES, "x" * 70, *(f"script {k}" for k in range(20))]
    answers = judged(np.linspace(-3, 3, len(names)), 30, np.random.default_rng(seed))
    answers[["winner", "loser"]] = np.array(names)[answers[["winner", "loser"]]]
    anchors = {name: 5.0 * k for k, name in enumerate(names) if k > len(ODD_NAMES)}
    table = leaderboard(answers, anchors=anchors, grades={"<i>Distinction": 90, "Pass": 40})
    for found in on_phone_and_desktop(report(table), tmp_path):
        assert (found["overflow"], found["foreign"], found["loads"], found["clipped"]) == (
            0,
            0,
            0,
            [],
        )
        assert set(ODD_NAMES) <= set(found["cells"])
        assert found["narrowest_name"] > 50
