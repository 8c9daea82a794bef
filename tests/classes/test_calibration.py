"""The correction of classes by labels."""

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from pairlearn._classes import calibration


def test_with_no_logits_the_correction_is_a_logistic_regression(seed):
    rng = np.random.default_rng(seed)
    features = rng.standard_normal((200, 3))
    labels, none = (features + rng.standard_normal((200, 3))).argmax(axis=1), np.zeros((200, 3))
    correction = calibration._fit(none, features, labels, 2.0, np.ones(200, bool))
    columns = np.column_stack([features, np.full(200, 0.5)])
    peer = LogisticRegression(C=2.0, fit_intercept=False, tol=1e-8).fit(columns, labels)
    p = softmax(correction(none, features), axis=1)
    np.testing.assert_allclose(p, peer.predict_proba(columns), atol=5e-3)


def test_labels_correct_a_class_that_the_judges_confuse_and_leave_right_ones_alone(seed):
    rng = np.random.default_rng(seed)
    features, logits = rng.standard_normal((300, 2)), 3 * rng.standard_normal((300, 3))
    as_judged = (logits + rng.gumbel(size=(300, 3))).argmax(axis=1)
    _, unchanged = calibration.fit_correction(logits, features, as_judged)
    np.testing.assert_allclose(np.abs(unchanged - softmax(logits, axis=1)).mean(), 0, atol=0.04)
    labels = np.where(as_judged < 2, features[:, 0] > 0, 2)
    correction, held_out = calibration.fit_correction(logits, features, labels)
    assert correction is not None
    assert np.mean(held_out.argmax(1) == labels) > np.mean(logits.argmax(1) == labels) + 0.15
