"""Simulated texts and photos, and pretrained models that are small enough to make on the spot."""

import numpy as np
import pandas as pd
import pytest

FILLER = "the film was and plot acting music rather quite ending story scenes cast overall".split()  # noqa: SIM905
GOOD, BAD = ("superb", "lovely"), ("dreadful", "boring")
WINDOW = 32
"""The tokens that the small text model reads at once."""
# The libraries' own warnings are not ours to fail on.
EXTRAS = [
    pytest.mark.extras,
    pytest.mark.filterwarnings("default", "error::pairlearn.PairlearnWarning"),
]


def reviews(n, seed):
    rng = np.random.default_rng(seed)
    level, shop = rng.integers(5, size=n), rng.choice(["x", "y"], n)
    words = ([*rng.choice(GOOD, k), *rng.choice(BAD, 4 - k), *rng.choice(FILLER, 6)] for k in level)
    frame = pd.DataFrame(
        {"review": [" ".join(rng.permutation(each)) for each in words], "shop": shop}
    )
    return frame, level + (shop == "x") + 0.3 * rng.standard_normal(n)


def babble(lengths, rng, n_words=300):
    """Return texts of so many words, which mean nothing."""
    vocabulary = ["".join(rng.choice([*"abcdefgh"], 5)) for _ in range(n_words)]
    return [" ".join(rng.choice(vocabulary, n)) for n in lengths]


def text_model(folder, seed=0, **settings):
    library = pytest.importorskip("sentence_transformers", reason="needs the extra text")
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    torch.manual_seed(seed)
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "query", ":", *FILLER, *GOOD, *BAD]
    sizes = {"num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = BertConfig(
        vocab_size=len(words), hidden_size=16, max_position_embeddings=WINDOW, **sizes
    )
    BertModel(config).save_pretrained(folder)
    BertTokenizer(vocab={word: k for k, word in enumerate(words)}).save_pretrained(folder)
    library.SentenceTransformer(str(folder), **settings).save(str(folder), create_model_card=False)
    return folder


def vision_model(folder, seed=0):
    """Like most classifiers' checkpoints, it has no pooling layer."""
    library = pytest.importorskip("transformers", reason="needs the extra vision")
    import torch

    torch.manual_seed(seed)
    sizes = {"num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = library.ViTConfig(
        hidden_size=16, image_size=16, patch_size=8, initializer_range=0.2, **sizes
    )
    library.ViTForImageClassification(config).save_pretrained(folder)
    library.ViTImageProcessorPil(size={"height": 16, "width": 16}).save_pretrained(folder)
    return folder


def write_photos(folder, redness):
    """Write p0.png and so on, and return their paths."""
    from PIL import Image

    folder.mkdir(exist_ok=True)
    paths, rng = [folder / f"p{k}.png" for k in range(len(redness))], np.random.default_rng(0)
    for path, red in zip(paths, redness, strict=True):
        pixels = np.array([40 + 170 * red, 90, 120]) + rng.normal(0, 2, (20, 24, 3))
        Image.fromarray(pixels.astype(np.uint8)).save(path)
    return paths
