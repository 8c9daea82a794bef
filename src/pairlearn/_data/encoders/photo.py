"""A column of paths to image files, as a vision model's embeddings.

A photo's vector is the one that the model's own classifier would get, less the mean photo's.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from pairlearn._data.encoders.base import LENGTH, EncoderOptions, Runtime, require_possible
from pairlearn._data.encoders.category import filled
from pairlearn._data.encoders.image_files import (
    digest_of,
    holds_photos,
    paths_in,
    read_image,
    refusal,
    try_each,
)
from pairlearn._data.encoders.pretrained import Cache, Pretrained, on_disk
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._utils.arrays import Singles
from pairlearn._utils.checks import Record, field, numbers
from pairlearn._utils.extras import require_vision
from pairlearn._utils.progress import progress_display
from pairlearn._utils.threads import blocks

_ENOUGH_PHOTOS, _GPU_BATCH = 20_000, 32
_NO_VECTOR = "it gives no one vector for a photo"


@dataclass(frozen=True)
class Photo(Pretrained):
    """A column of photos. An empty cell is NaN, which a linear model takes for the mean photo."""

    kind = holds = "photo"
    option, noun = "image_embeddings", "photos"
    expected = "the name or the folder of a vision model that transformers can load"
    require = staticmethod(require_vision)

    centre: tuple[float, ...] = ()
    has_gaps: bool = False
    reader: int = 2
    """Its way to read a photo and to pool the tokens, among `_READERS`."""

    @classmethod
    def fit(cls, table: SourceTable, name: str, options: EncoderOptions) -> Self | None:
        if not options.runtime.image_embeddings or not holds_photos(table, name):
            return None
        encoder, cells = cls.identified(name, options.runtime), filled(table, name)
        rows = np.flatnonzero(cells.is_not_null())
        sample = table.take(rows[:: 1 + len(rows) // _ENOUGH_PHOTOS])
        centre = tuple(encoder._vectors(sample).mean(axis=0).tolist())
        return replace(encoder, centre=centre, has_gaps=cells.has_nulls())

    @property
    def model_class(self) -> type["VisionModel"]:
        return _READERS[self.reader]

    @property
    def may_be_empty(self) -> bool:
        return self.has_gaps

    def check(self, table: SourceTable) -> None:
        check_photos(table, self.name, self.runtime)

    def encode(self, table: SourceTable) -> Singles:
        vectors = self._vectors(table)
        if not (empty := np.isnan(vectors[:, 0])).all():
            text = "{where}: the cell is empty, so the row has no photo. That is so in {rows}."
            table.warn_of_rows(empty, self.name, "no_photo", text)
        vectors -= np.array(self.centre, np.float32)
        return LENGTH * vectors

    def _vectors(self, table: SourceTable) -> Singles:
        paths = paths_in(table, self.name)
        vectors = np.full((table.n_rows, self.width), np.nan, np.float32)
        files = list(paths.values())
        contents = (bytes([self.reader]) + digest_of(file) for file in files)
        vectors[list(paths)] = self.embed_once(files, contents, _cache())
        return vectors

    def state(self) -> Record:
        fitted = {"centre": list(self.centre), "has_gaps": self.has_gaps, "reader": self.reader}
        return super().state() | fitted

    @classmethod
    def from_state(cls, name: str, state: Record) -> Self:
        encoder = super().from_state(name, state)
        centre = tuple(numbers(state, "centre", encoder.width).tolist())
        reader = field(state, "reader", int) if "reader" in state else 1
        require_possible(reader in _READERS, name)
        has_gaps = field(state, "has_gaps", bool)
        return replace(encoder, centre=centre, has_gaps=has_gaps, reader=reader)


def warn_of_unread(table: SourceTable, column: str | None) -> None:
    table.warn(
        "unread_photos",
        "{where} has image files, but no photo is looked at. To learn from them, give {option}.",
        column=column,
        option=table.spell_option(image_embeddings="facebook/dinov2-small"),
    )


def check_photos(table: SourceTable, name: str, runtime: Runtime) -> None:
    """Decode each photo that the cache has not seen, and name the first that fails."""
    require_vision()
    paths, cache = paths_in(table, name), _cache()
    with progress_display(runtime.verbose) as progress:
        digests, problems = try_each(
            digest_of, paths, lambda row: progress("Finding the photos", row / table.n_rows)
        )
        known = cache.get(list(digests.values()))
        unseen = {row: paths[row] for row, digest in digests.items() if digest not in known}
        problems |= try_each(
            lambda path: read_image(path).size,  # No picture is kept, so any number of them fit.
            unseen,
            lambda row: progress("Checking the photos", row / table.n_rows),
        )[1]
    cache.put({digests[row]: b"" for row in unseen if row not in problems})
    if problems:
        raise refusal(table, name, paths, problems)


def _cache() -> Cache:
    return on_disk(os.environ.get("PAIRLEARN_CACHE"))


class VisionModel:
    """A vision backbone of transformers, as an `Embedder`."""

    def __init__(self, location: str, revision: str | None, device: Any) -> None:
        import torch
        from transformers import AutoImageProcessor, AutoModel

        safe = {"revision": revision, "trust_remote_code": False}
        self.repository, self._device = location, device
        # Pillow gives the same pixels everywhere, and needs no torchvision.
        self._processor = AutoImageProcessor.from_pretrained(location, backend="pil", **safe)
        network, report = AutoModel.from_pretrained(
            location, dtype=torch.float32, output_loading_info=True, **safe
        )
        if lacking := sorted(key for key in report["missing_keys"] if "pooler" not in key):
            raise ValueError(f"it lacks the weights {lacking[0]}")
        self._network = network.to(device).eval()
        self._has_pooler = not report["missing_keys"]  # One that the checkpoint lacks is random.
        # A model of both images and text, such as CLIP, has a method for the former.
        self._run = getattr(network, "get_image_features", network)

    def samples(self) -> list[Any]:
        from PIL import Image

        y, x = np.mgrid[:240, :320]
        waves = np.dstack(
            [x + y, 128 + 127 * np.sin(x * y / 900), 255 * (x // 40 % 2 == y // 30 % 2)]
        )
        return [Image.fromarray(waves.astype(np.int64).astype(np.uint8))]

    def embed(self, inputs: Sequence[Any]) -> Singles:
        """Embed paths or pictures: on a CPU one by one, since a batch would only cost memory."""
        parts = blocks(len(inputs), 1 if self._device.type == "cpu" else _GPU_BATCH)
        vectors = np.vstack([self._of_batch(inputs[part]) for part in parts])
        return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)

    def _of_batch(self, inputs: Sequence[Any]) -> Singles:
        images = [self._read(photo) if isinstance(photo, Path) else photo for photo in inputs]
        batch = self._processor(images, return_tensors="pt").to(self._device)
        return self._pooled(batch).cpu().numpy()

    def _read(self, path: Path) -> Any:
        return read_image(path)

    def _pooled(self, batch: Any) -> Any:
        """Return one vector a photo, pooled as the model's own classifier does it."""
        config = self._network.config
        if config.is_encoder_decoder:
            raise ValueError("it has a decoder, and gives no one vector for a photo")
        if config.model_type == "vit_mae":
            return self._unmasked(batch).last_hidden_state[:, 1:].mean(1)
        output = self._run(**batch)
        for name in ("pooler_output", "cls_token_value"):
            if self._has_pooler and (pooled := getattr(output, name, None)) is not None:
                if sum(size > 1 for size in pooled.shape[1:]) > 1:
                    raise ValueError(_NO_VECTOR)
                return pooled.flatten(1)
        hidden = getattr(output, "last_hidden_state", None)
        if hidden is None or hidden.ndim not in (3, 4):
            raise ValueError(_NO_VECTOR)
        if hidden.ndim == 4:  # A map of features, whose channels come first in nearly all models
            channels_last = hidden.shape[1] == hidden.shape[2] != hidden.shape[3]
            return hidden.mean((1, 2) if channels_last else (2, 3))
        if not any(name.endswith("cls_token") for name, _ in self._network.named_parameters()):
            return hidden.mean(1)
        return hidden[:, 1:].mean(1) if getattr(config, "use_mean_pooling", False) else hidden[:, 0]

    def _unmasked(self, batch: Any) -> Any:
        """Run ViT-MAE on all patches in order. It would hide most, and shuffle the rest."""
        import torch

        embeddings, pixels = self._network.embeddings, batch["pixel_values"]
        embeddings.config.mask_ratio = 0.0
        order = torch.arange(embeddings.patch_embeddings.num_patches, device=pixels.device)
        return self._run(**batch, noise=order.expand(len(pixels), -1))


class Format6VisionModel(VisionModel):
    """Reads photos as the fits of format 6 did, and takes the first token if none is pooled."""

    def _read(self, path: Path) -> Any:
        return read_image(path, as_in_format_6=True)

    def _pooled(self, batch: Any) -> Any:
        output = self._run(**batch)
        pooled = getattr(output, "pooler_output", None) if self._has_pooler else None
        return (output.last_hidden_state[:, 0] if pooled is None else pooled).flatten(1)


_READERS = {1: Format6VisionModel, 2: VisionModel}
"""Each by its number in the model file."""
