import numpy as np
import pytest

from pairlearn import Comparisons, InputError

pytestmark = pytest.mark.extras
torch = pytest.importorskip("torch", reason="needs the extra torch")
from torch.utils.data import DataLoader, Dataset  # noqa: E402

from pairlearn.torch import PairDataset, PairSampler  # noqa: E402

N = 1_000
drawn = Comparisons.simulate(np.arange(N) // 50, 3_000, random_state=0)
PAIRS = Comparisons(drawn.first, drawn.second, drawn.outcome, n_items=N, weight=np.arange(3_000))


class Counting(Dataset):
    def __init__(self):
        self.read = []

    def __len__(self):
        return N

    def __getitem__(self, row):
        self.read.append(row)
        return {"row": torch.tensor([row]), "name": str(row)}


@pytest.mark.parametrize("items", [np.arange(N), torch.arange(N), list(range(N))], ids=type)
def test_an_epoch_has_every_pair_once_and_a_batch_every_item_once(items):
    sampler = PairSampler(PAIRS, 128, random_state=0)
    batches = list(DataLoader(PairDataset(items, PAIRS), sampler=sampler, batch_size=None))
    assert len(batches) == len(sampler) == 24
    assert all(torch.equal(batch.items, batch.rows.unique()) for batch in batches)
    found = torch.cat([torch.stack(batch.pair_up(batch.items), dim=1) for batch in batches])
    expected = np.c_[PAIRS.first, PAIRS.second, PAIRS.outcome, PAIRS.weight]
    np.testing.assert_array_equal(found[found[:, 3].argsort()], expected)


def test_a_data_set_is_read_once_an_item_and_moves_whole():
    batch = PairDataset(items := Counting(), PAIRS)[range(500)].to("meta")
    assert items.read == sorted({*PAIRS.first[:500], *PAIRS.second[:500]})
    assert batch.items["name"] == list(map(str, items.read))
    assert all(each.is_meta for each in (batch.items["row"], *batch[1:]))


def test_batches_have_fewer_items_than_random_ones():
    def n_items(batches):
        return sum(len({*PAIRS.first[at], *PAIRS.second[at]}) for at in batches)

    at_random = np.split(np.arange(3_000), 50)
    assert n_items(PairSampler(PAIRS, 60, random_state=0)) < 0.75 * n_items(at_random)


def test_each_epoch_has_a_new_order_that_a_seed_fixes():
    sampler = PairSampler(PAIRS, random_state=1)
    assert list(PairSampler(PAIRS, random_state=1)) == list(sampler) != list(sampler)
    orders = []
    for seed in (0, 0, 1):
        torch.manual_seed(seed)
        orders.append(list(PairSampler(PAIRS)))
    assert orders[0] == orders[1] != orders[2]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: PairDataset(np.arange(5), PAIRS), "5 entries, but the pairs are about 1,000"),
        (lambda: PairSampler([0, 1]), "must be Comparisons or Similarities"),
        (lambda: PairSampler(PAIRS[[0]]), "no usable pair"),
        (lambda: list(DataLoader(PairDataset(np.arange(N), PAIRS), 8)), "batch_size=None"),
        (lambda: PairDataset(np.arange(N), PAIRS)[:1].pair_up(torch.zeros(N)), "batch's 2 items"),
    ],
)
def test_bad_input_names_the_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()
