"""Each PyTorch loss against the NumPy one, in value and gradient, and at its edges."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import erfcx, log_ndtr

from pairlearn import Comparisons, InputError, RiskApproximationRegressor, Similarities, Target
from pairlearn._data.targets.target import Atoms
from pairlearn._judges.answer_model import AnswerModel
from pairlearn._papers.bregman import (
    BUILT_IN,
    BregmanLoss,
    Samples,
    Straight,
    bounded_link,
    first_balance,
)
from pairlearn._papers.cips import ProductLoss
from pairlearn._papers.margins import MARGINS, ItemLoss
from pairlearn._papers.risk_approximation import chosen_weights
from pairlearn._papers.sd import label_weights, risk_shares
from pairlearn._papers.target_transform import UNIFORM
from pairlearn._score import probit, same_class
from tests.synthetic import make_linear

pytestmark = pytest.mark.extras
torch = pytest.importorskip("torch", reason="needs the extra torch")
from pairlearn import torch as pt  # noqa: E402

N, N_PAIRS = 7, 20
VALUES = np.random.default_rng(0).beta(2, 5, 300)
seeded = given(seed=st.integers(0, 10_000))
few = settings(max_examples=10)
LOSSES = {
    "probit": pt.ProbitLoss,
    "flipped": partial(pt.ProbitLoss, flip_probability=0.2),
    "same class": pt.SameClassLoss,
    "learned rates": partial(pt.SameClassLoss, learn_rates=True),
    "sd": partial(pt.SDLoss, 0.7),
    "sd logistic": partial(pt.SDLoss, 0.7, loss="logistic"),
    **{f"cips {name}": partial(pt.CIPSLoss, name) for name in MARGINS},
    **{
        f"ra {name}": partial(pt.RiskApproximationLoss, VALUES, generator=name) for name in BUILT_IN
    },
    **{f"tt {name}": partial(pt.TargetTransformLoss, generator=name) for name in BUILT_IN},
}
every_loss = pytest.mark.parametrize("make", LOSSES.values(), ids=LOSSES)


def draw(kind, seed, k=1):
    """Return pairs with ties, shares and uneven weights, and scores for their items."""
    rng = np.random.default_rng(seed)
    first = rng.integers(N, size=N_PAIRS)
    second = (first + rng.integers(1, N, size=N_PAIRS)) % N
    answer, weight = rng.choice([0, 1, 0.5, 0.2], N_PAIRS), rng.uniform(0.2, 3, N_PAIRS)
    return kind(first, second, answer, n_items=N, weight=weight), 1.5 * rng.normal(size=(N, k))


def evaluate(loss, pairs, scores, unlabelled=False):
    scores = torch.tensor(scores, requires_grad=True)
    ends = scores[pairs.first.copy()], scores[pairs.second.copy()]
    more = {"unlabelled": scores} if unlabelled else {}
    value = loss(*ends, pairs._answer, pairs.weight, **more)
    return value.item(), torch.autograd.grad(value, scores)[0].numpy()


def assert_same(actual, expected):
    assert actual[0] == pytest.approx(expected[0], rel=1e-8, abs=1e-10)
    np.testing.assert_allclose(actual[1], expected[1], rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize(("flip", "size"), [(0, 1), (0, 30), (0.2, 1)])
@few
@seeded
def test_probit(flip, size, seed):
    pairs, scores = draw(Comparisons, seed)
    assert_same(
        evaluate(pt.ProbitLoss(flip_probability=flip, reduction="sum"), pairs, size * scores),
        probit.ProbitLoss(pairs._counts(), AnswerModel(flip)).value_and_gradient(size * scores),
    )


@pytest.mark.parametrize("k", [1, 4])
@pytest.mark.parametrize("rates", [(0, 0), (0.3, 0.2)])
@few
@seeded
def test_same_class(k, rates, seed):
    pairs, scores = draw(Similarities, seed, k)
    reference = same_class.Rates(rates[0], 1 - rates[1]) if any(rates) else same_class.Rates()
    assert_same(
        evaluate(pt.SameClassLoss(*rates, reduction="sum"), pairs, scores),
        same_class.SameClassLoss(pairs._counts(), reference).value_and_gradient(scores),
    )


@pytest.mark.parametrize("name", MARGINS)
@few
@seeded
def test_cips(name, seed):
    pairs, scores = draw(Similarities, seed)
    assert_same(
        evaluate(pt.CIPSLoss(name, reduction="sum"), pairs, scores),
        ProductLoss(MARGINS[name], pairs._counts()).value_and_gradient(scores),
    )


@pytest.mark.parametrize("risk", ["sd", "su", "du", (0.5, 0.3, 0.2)])
@pytest.mark.parametrize(("name", "prior"), [("squared", 0.7), ("logistic", 0.2)])
@few
@seeded
def test_sd(risk, name, prior, seed):
    pairs, scores = draw(Similarities, seed)
    weights = label_weights(pairs._counts(), np.ones(N, bool), prior, risk_shares(risk))
    expected = ItemLoss(MARGINS[name], *weights).value_and_gradient(scores)
    for share in (None, np.average(pairs.same, weights=pairs.weight)):
        loss = pt.SDLoss(prior, risk=risk, loss=name, same_share=share)
        assert_same(evaluate(loss, pairs, scores, True), expected)


def bregman(pairs, generator, link, weights, balance):
    samples = Samples.of(pairs, np.ones(N, bool))
    pull = samples.pull(weights, first_balance(balance, pairs, weights))
    return BregmanLoss(BUILT_IN[generator], link, samples.population, pull)


@pytest.mark.parametrize("generator", BUILT_IN)
@pytest.mark.parametrize("balance", ["even", "winners", "losers", 0.3])
@few
@seeded
def test_ra_and_tt(generator, balance, seed):
    pairs, scores = draw(Comparisons, seed)
    link = bounded_link(BUILT_IN[generator], (0, 1), 0.5, 12**-0.5)
    assert_same(
        evaluate(pt.TargetTransformLoss(generator=generator, balance=balance), pairs, scores, True),
        bregman(pairs, generator, link, UNIFORM, balance).value_and_gradient(scores),
    )
    atoms = Atoms.of(Target.from_sample(VALUES))
    link = bounded_link(BUILT_IN[generator], (VALUES.min(), VALUES.max()), atoms.mean, atoms.spread)
    if generator == "squared":
        link = Straight(VALUES.mean(), VALUES.std())
    reference = bregman(pairs, generator, link, chosen_weights("squared", atoms), balance)
    value, gradient = reference.value_and_gradient(scores)
    if generator == "squared":  # In variances, and 0 for the mean
        value, gradient = (
            (value - reference.value(0 * scores)) / VALUES.var(),
            gradient / VALUES.var(),
        )
    loss = pt.RiskApproximationLoss(VALUES, generator=generator, balance=balance)
    assert_same(evaluate(loss, pairs, scores, True), (value, gradient))
    np.testing.assert_allclose(loss.predict(torch.tensor(scores)), link(scores[:, 0])[0])


def test_a_linear_layer_trained_on_ra_is_the_closed_form():
    X, y = make_linear(400, 0)
    y = 1e4 * y + 1e9
    first, second = np.arange(400).reshape(2, -1)
    pairs = Comparisons(first, second, y[first] > y[second], n_items=400)
    rows, loss = torch.tensor(np.c_[X, np.ones(400)]), pt.RiskApproximationLoss(y)

    def risk(w):
        return loss(rows[first] @ w, rows[second] @ w, pairs.outcome)

    zero, derive = torch.zeros(5, dtype=torch.float64), torch.autograd.functional
    w = -torch.linalg.solve(derive.hessian(risk, zero), derive.jacobian(risk, zero))
    expected = RiskApproximationRegressor(y).fit(X, pairs).predict(X)
    np.testing.assert_allclose(loss.predict(rows @ w) - 1e9, expected - 1e9, atol=0.1)


def test_tt_predicts_the_quantile_at_each_level():
    loss, scores = pt.TargetTransformLoss(stats.lognorm(1)), torch.linspace(-3, 3, 9)
    expected = stats.lognorm(1).ppf(scores.sigmoid())
    np.testing.assert_allclose(loss.predict(scores.requires_grad_()), expected, rtol=1e-3)


@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 1e-4), (torch.float64, 1e-7)])
def test_probit_is_right_however_wrong_the_scores(dtype, error):
    gap = torch.tensor([-3, 0, 5, 14.1, 14.2, 50, 1e3, 1e6, 1e12], dtype=dtype, requires_grad=True)
    losses = pt.ProbitLoss(reduction="none")(torch.zeros_like(gap), gap)
    x = gap.detach().double().numpy() / 2**0.5
    np.testing.assert_allclose(losses.detach(), -log_ndtr(-x), rtol=error)
    (slope,) = torch.autograd.grad(losses.sum(), gap)
    np.testing.assert_allclose(slope, 1 / (np.pi**0.5 * erfcx(x / 2**0.5)), rtol=error)


@every_loss
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_any_float_type_is_finite_at_extreme_scores(make, dtype):
    size = 30 if dtype == torch.float16 else 1e6  # The gradient must fit the type too.
    levels = torch.tensor([-size, -20, 0, 1e-3, 20, size], dtype=dtype)
    first, second, answer = torch.cartesian_prod(levels, levels, levels.new_tensor([0, 0.5, 1])).T
    first, second = first.clone().requires_grad_(), second.clone().requires_grad_()
    value = make()(first, second, answer)
    assert value.dtype == torch.promote_types(dtype, torch.float32)
    exact = make(reduction="none")(first.double(), second.double(), answer).detach()
    assert value.item() == pytest.approx(exact.mean().item(), abs=1e-5 * exact.abs().mean().item())
    assert all(each.isfinite().all() for each in torch.autograd.grad(value, (first, second)))


@every_loss
def test_weights_are_copies_and_reductions_agree(make):
    first, second = torch.tensor(np.random.default_rng(0).normal(size=(2, 4)))
    answer, times = torch.tensor([True, False, True, False]), torch.tensor([1, 3, 2, 0])
    copies = (each.repeat_interleave(times) for each in (first, second, answer))
    mean = make()(first[:, None], second, answer, times)
    torch.testing.assert_close(mean, make()(*copies))
    each = make(reduction="none")(first, second, answer, times)
    assert each.shape == (4,)
    torch.testing.assert_close(each.sum(), 6 * mean)
    torch.testing.assert_close(make(reduction="sum")(first, second, answer, times), 6 * mean)
    assert make()(first, second, answer, 0 * times) == 0


@every_loss
@pytest.mark.parametrize("device", ["meta", "cuda"])
def test_the_loss_stays_on_the_device_of_the_scores(make, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    scores = torch.zeros(3, device=device, requires_grad=True)
    value = make().to(device)(scores, scores + 1, np.array([1, 0, 0.5]), torch.ones(3))
    assert value.device == torch.autograd.grad(value, scores)[0].device == scores.device


def test_learned_rates_reach_the_judges_own():
    rng = np.random.default_rng(0)
    first, second = rng.integers(3, size=(2, 20_000))
    same = rng.random(20_000) < np.where(first == second, 0.9, 0.25)
    loss, logits = pt.SameClassLoss(learn_rates=True), 20 * torch.eye(3)
    for _ in range(80):
        (slope,) = torch.autograd.grad(loss(logits[first], logits[second], same), loss.rate_logits)
        loss.rate_logits.data -= 5 * slope
    assert (loss.false_same_rate, loss.false_different_rate) == pytest.approx(
        (0.25, 0.1), abs=0.015
    )


Z = torch.zeros(3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pt.ProbitLoss()(Z, Z, torch.tensor([1, -1, 1])), r"outcome\[1\] is -1"),
        (lambda: pt.ProbitLoss()(Z, Z, None, Z * torch.nan), r"weight\[0\] is nan"),
        (lambda: pt.ProbitLoss()(Z, Z[:1]), r"shape \(3,\) and second \(1,\)"),
        (lambda: pt.ProbitLoss()(Z, Z, Z[:2]), "2 entries, for 3 pairs"),
        (lambda: pt.ProbitLoss()(Z.long(), Z), "floating-point scores, not torch.int64"),
        (lambda: pt.ProbitLoss(reduction="max"), "reduction must be"),
        (lambda: pt.CIPSLoss()(torch.eye(3), torch.eye(3), Z), r"shape \(n,\) or \(n, 1\)"),
        (lambda: pt.SameClassLoss()(torch.eye(3), Z, Z), "first has the shape"),
        (lambda: pt.SameClassLoss(0.6, 0.5), "sum to 1.1"),
        (lambda: pt.SDLoss(0.5), "distance from 0.5"),
        (lambda: pt.SDLoss(0.7, risk="su")(Z, Z, Z), "need unlabelled"),
        (lambda: pt.RiskApproximationLoss([2, 3, 5], generator="kl"), "defined from 0 to 1"),
        (lambda: pt.TargetTransformLoss(balance="theorem_1"), "balance must be"),
    ],
)
def test_bad_input_names_the_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()
