"""A column of paths to image files, as a vision model's embeddings."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from pairlearn._data.encoders.base import LENGTH, EncoderOptions, Runtime
from pairlearn._data.encoders.category import filled
from pairlearn._data.encoders.image_files import digest_of, read_image
from pairlearn._data.encoders.photo_paths import (
    holds_photos,
    paths_in,
    refusal,
    try_each,
    undecodable,
)
from pairlearn._data.encoders.pretrained import Pretrained
from pairlearn._data.encoders.vector_cache import Cache, on_disk
from pairlearn._data.layouts.search import spelled
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._utils.errors import count
from pairlearn._utils.extras import require_vision
from pairlearn._utils.progress import progress_display
from pairlearn._utils.records import Record, field, numbers
from pairlearn._utils.threads import blocks
from pairlearn._utils.types import Singles

_ENOUGH_PHOTOS, _GPU_BATCH = 20_000, 32


class VisionModel:
    def __init__(self, location: str, revision: str | None, device: Any) -> None:
        import torch
        from transformers import AutoImageProcessor, AutoModel

        given = {"revision": revision, "trust_remote_code": False}
        self.repository, self._device = location, device
        # Pillow gives the same pixels everywhere, and needs no torchvision.
        self._processor = AutoImageProcessor.from_pretrained(location, backend="pil", **given)
        network, report = AutoModel.from_pretrained(
            location, dtype=torch.float32, output_loading_info=True, **given
        )
        # A classifier's checkpoint may lack the pooling layer, which would then be random.
        self._pooled = not report["missing_keys"]
        if lacking := sorted(key for key in report["missing_keys"] if "pooler" not in key):
            raise ValueError(f"it lacks the weights {lacking[0]}")
        # A model of both images and text, such as CLIP, has a method for the former.
        self._run = getattr(network.to(device).eval(), "get_image_features", network)

    def samples(self) -> list[Any]:
        from PIL import Image

        y, x = np.mgrid[:240, :320]
        waves = np.dstack(
            [x + y, 128 + 127 * np.sin(x * y / 900), 255 * (x // 40 % 2 == y // 30 % 2)]
        )
        return [Image.fromarray(waves.astype(np.int64).astype(np.uint8))]

    def embed(self, inputs: Sequence[Any]) -> Singles:
        """Each input is a path or a picture. On a CPU, a batch would only cost memory."""
        parts = blocks(len(inputs), 1 if self._device.type == "cpu" else _GPU_BATCH)
        vectors = np.vstack([self._of_batch(inputs[part]) for part in parts])
        return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)

    def _of_batch(self, inputs: Sequence[Any]) -> Singles:
        images = [read_image(each) if isinstance(each, Path) else each for each in inputs]
        output = self._run(**self._processor(images, return_tensors="pt").to(self._device))
        pooled = getattr(output, "pooler_output", None) if self._pooled else None
        vectors = output.last_hidden_state[:, 0] if pooled is None else pooled
        return vectors.flatten(1).cpu().numpy()


@dataclass(frozen=True)
class Photo(Pretrained):
    """An empty cell is NaN, which a linear model takes for the mean photo."""

    kind = holds = "photo"
    option, noun = "image_embeddings", "photos"
    expected = "the name or the folder of a vision model that transformers can load"
    require, load = staticmethod(require_vision), VisionModel

    centre: tuple[float, ...] = ()
    has_gaps: bool = False

    @classmethod
    def fit(cls, table: SourceTable, name: str, options: EncoderOptions) -> Self | None:
        if not options.runtime.image_embeddings or not holds_photos(table, name):
            return None
        found, cells = cls.identified(name, options.runtime), filled(table, name)
        rows = np.flatnonzero(cells.is_not_null())
        some = table.take(rows[:: 1 + len(rows) // _ENOUGH_PHOTOS])
        centre = tuple(found._vectors(some).mean(axis=0).tolist())
        return replace(found, centre=centre, has_gaps=cells.has_nulls())

    @property
    def may_be_empty(self) -> bool:
        return self.has_gaps

    def check(self, table: SourceTable) -> None:
        check_photos(table, self.name, self.runtime)

    def encode(self, table: SourceTable) -> Singles:
        vectors = self._vectors(table)
        if (empty := np.isnan(vectors[:, 0])).any() and not empty.all():
            table.warn(
                "no_photo",
                "{where}: the cell is empty, so the row has no photo. That is so in {rows}.",
                int(empty.argmax()),
                self.name,
                rows=count(int(empty.sum()), "row"),
            )
        vectors -= np.array(self.centre, np.float32)
        return LENGTH * vectors

    def _vectors(self, table: SourceTable) -> Singles:
        paths, vectors = (
            paths_in(table, self.name),
            np.full((table.n_rows, self.width), np.nan, "f"),
        )
        files = list(paths.values())
        vectors[list(paths)] = self.embed_once(files, map(digest_of, files), _cache())
        return vectors

    def state(self) -> Record:
        return super().state() | {"centre": list(self.centre), "has_gaps": self.has_gaps}

    @classmethod
    def from_state(cls, name: str, state: Record) -> Self:
        found = super().from_state(name, state)
        centre = tuple(numbers(state, "centre", found.width).tolist())
        return replace(found, centre=centre, has_gaps=field(state, "has_gaps", bool))


def warn_of_unread(table: SourceTable, column: str | None) -> None:
    table.warn(
        "unread_photos",
        "{where} has image files, but no photo is looked at. To learn from them, give {option}.",
        column=column,
        option=spelled(table, image_embeddings="facebook/dinov2-small"),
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
        problems |= undecodable(unseen, table.n_rows, progress)
    cache.put({digests[row]: b"" for row in unseen if row not in problems})
    if problems:
        raise refusal(table, name, paths, problems)


def _cache() -> Cache:
    return on_disk(os.environ.get("PAIRLEARN_CACHE"))
