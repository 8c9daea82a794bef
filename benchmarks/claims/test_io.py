"""A copy of a file of answers is refused, and simulated answers that only resemble it are not."""

import pytest

from tests.io.test_pairs import check_that_only_copies_are_refused


@pytest.mark.parametrize("n_items", [2, 5, 40])
@pytest.mark.parametrize("judge", [{}, {"judge": "model"}])
def test_a_copy_is_told_from_other_answers(tmp_path, monkeypatch, n_items, judge):
    monkeypatch.chdir(tmp_path)
    check_that_only_copies_are_refused(n_items, judge)
