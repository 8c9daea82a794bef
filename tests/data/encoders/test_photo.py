"""A photo's vector is the one that the model's own classifier would get."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from pairlearn import InputError
from pairlearn._data.encoders.base import EncoderOptions, Runtime
from pairlearn._data.encoders.photo import Format6VisionModel, Photo, VisionModel
from pairlearn._data.tables.frames import as_table
from tests.media import EXTRAS, vision_model

pytestmark = [*EXTRAS, pytest.mark.xdist_group("pretrained")]
PICTURE = Image.fromarray(np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype=np.uint8))
TOKENS = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 32}
TOKENS |= {"intermediate_size": 16, "patch_size": 8, "initializer_range": 0.2}
STAGES = {"hidden_sizes": [8, 8, 8, 16], "depths": [1] * 4, "num_attention_heads": [1] * 4}
STAGES |= {"strides": [2, 2, 1, 1], "sr_ratios": [1] * 4}


@pytest.fixture
def library():
    return pytest.importorskip("transformers", reason="needs the extra vision")


def saved(library, network, folder):
    """Save a network, and return its input for the picture."""
    network.eval().save_pretrained(folder)
    processor = library.ViTImageProcessorPil(size={"height": 32, "width": 32})
    processor.save_pretrained(folder)
    return processor(PICTURE, return_tensors="pt")


def vector(folder, reader=VisionModel):
    import torch

    with torch.inference_mode():
        return reader(str(folder), None, torch.device("cpu")).embed([PICTURE])[0]


def unit(tensor):
    values = tensor.detach().numpy().ravel()
    return pytest.approx(values / np.linalg.norm(values), abs=1e-4)


@pytest.mark.parametrize(
    ("kind", "sizes"),
    [
        ("vit", TOKENS),
        ("vit_msn", TOKENS),
        ("ijepa", TOKENS),
        ("beit", TOKENS),
        ("segformer", STAGES),
        ("segformer", STAGES | {"reshape_last_stage": False}),
        ("cvt", {"embed_dim": [8, 8, 16], "num_heads": [1] * 3, "depth": [1, 2, 3]}),
    ],
)
def test_the_vector_is_the_classifiers_input(library, tmp_path, kind, sizes):
    config = library.AutoConfig.for_model(kind, **sizes)
    network, inputs = library.AutoModelForImageClassification.from_config(config), []
    head = getattr(network, "layernorm", network.classifier)
    head.register_forward_pre_hook(lambda _, given: inputs.extend(given))
    network(**saved(library, network, tmp_path))
    assert vector(tmp_path) == unit(inputs[0])


def test_a_masked_autoencoder_sees_every_patch_every_time(library, tmp_path):
    network = library.ViTMAEModel(library.ViTMAEConfig(**TOKENS))
    batch = saved(library, network, tmp_path)
    network.config.mask_ratio = 0.0
    assert vector(tmp_path) == unit(network(**batch).last_hidden_state[:, 1:].mean(1))
    np.testing.assert_array_equal(vector(tmp_path), vector(tmp_path))


def test_a_detector_is_refused(library, tmp_path):
    backbone = library.ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1])
    sizes = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 1}
    config = library.DetrConfig(backbone_config=backbone, use_timm_backbone=False, **sizes)
    saved(library, library.DetrModel(config), tmp_path)
    with pytest.raises(InputError, match="no one vector for a photo"):
        Photo.identified("photo", Runtime(image_embeddings=str(tmp_path)))


def test_an_older_fit_keeps_its_first_token(library, tmp_path):
    network = library.IJepaModel(library.IJepaConfig(**TOKENS))
    batch = saved(library, network, tmp_path)
    assert vector(tmp_path, Format6VisionModel) == unit(network(**batch).last_hidden_state[:, 0])


def test_an_older_fit_keeps_its_reading_and_shares_no_cached_vector(tmp_path, monkeypatch):
    monkeypatch.setenv("PAIRLEARN_CACHE", str(tmp_path / "cache"))
    levels = np.asarray(PICTURE, np.uint16)[..., 0] * 16
    Image.fromarray(levels).save(tmp_path / "deep.png")
    Image.fromarray((levels / 257).round().astype(np.uint8)).save(tmp_path / "dark.png")
    paths = [str(tmp_path / name) for name in ("deep.png", "dark.png")]
    table = as_table(pd.DataFrame({"photo": paths}), "X")
    runtime = Runtime(image_embeddings=str(vision_model(tmp_path / "vision")))
    state = Photo.fit(table, "photo", EncoderOptions(runtime=runtime)).state()
    assert not np.allclose(*Photo.from_state("photo", state).encode(table), atol=0.01)
    del state["reader"]
    saved_again = Photo.from_state("photo", state).state()
    np.testing.assert_array_equal(*Photo.from_state("photo", saved_again).encode(table))
