import numpy as np

from pairlearn._score.bases import Columns, FourierFeatures


def test_amplitudes_make_up_for_drawing_more_short_waves():
    """On one column of variance 1, the kernel is the mean of three Gaussians."""
    columns = Columns(np.arange(1), *np.empty((3, 0), np.intp))
    waves, amplitudes = FourierFeatures.draw(columns, np.ones(1), 200_000, np.random.default_rng(0))
    gaps = np.array([0, 0.3, 1, 3], np.float32)[:, None]
    values = waves(gaps) * amplitudes
    distances = np.mean((values - values[0]) ** 2, axis=1)
    kernel = np.exp(-((gaps * [0.5, 1, 2]) ** 2) / 2).mean(axis=1)
    # The factor is 1 over the mean pace.
    np.testing.assert_allclose(distances, 3 / 3.5 * (1 - kernel), rtol=0.03)
