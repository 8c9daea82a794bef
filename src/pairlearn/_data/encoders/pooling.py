"""One vector for each photo from a vision network's output, pooled as its own classifier does."""

from typing import Any


class Pooling:
    """Runs a network of transformers on a processor's batch."""

    def __init__(self, network: Any, has_pooler: bool) -> None:
        """`has_pooler` is False if the checkpoint lacks that layer, which is then random."""
        self._network, self._has_pooler = network, has_pooler
        # A model of both images and text, such as CLIP, has a method for the former.
        self._run = getattr(network, "get_image_features", network)

    def as_the_model_does(self, batch: Any) -> Any:
        config = self._network.config
        if config.is_encoder_decoder:
            raise ValueError("it has a decoder, and gives no one vector for a photo")
        if config.model_type == "vit_mae":
            return self._unmasked(batch).last_hidden_state[:, 1:].mean(1)
        output = self._run(**batch)
        for name in ("pooler_output", "cls_token_value") if self._has_pooler else ():
            if (pooled := getattr(output, name, None)) is not None:
                return _one_vector(pooled)
        hidden = getattr(output, "last_hidden_state", None)
        if hidden is None or hidden.ndim not in (3, 4):
            raise ValueError("it gives no one vector for a photo")
        if hidden.ndim == 4:  # A map of features, whose channels come first in nearly all models
            channels_last = hidden.shape[1] == hidden.shape[2] != hidden.shape[3]
            return hidden.mean((1, 2) if channels_last else (2, 3))
        if not any(name.endswith("cls_token") for name, _ in self._network.named_parameters()):
            return hidden.mean(1)
        return hidden[:, 1:].mean(1) if getattr(config, "use_mean_pooling", False) else hidden[:, 0]

    def as_in_format_6(self, batch: Any) -> Any:
        """Such a fit took the first token of any model that had no pooled output."""
        output = self._run(**batch)
        pooled = getattr(output, "pooler_output", None) if self._has_pooler else None
        return (output.last_hidden_state[:, 0] if pooled is None else pooled).flatten(1)

    def _unmasked(self, batch: Any) -> Any:
        """ViT-MAE would hide most patches at random, and shuffle the rest."""
        import torch

        embeddings, pixels = self._network.embeddings, batch["pixel_values"]
        embeddings.config.mask_ratio = 0.0
        order = torch.arange(embeddings.patch_embeddings.num_patches, device=pixels.device)
        return self._run(**batch, noise=order.expand(len(pixels), -1))


def _one_vector(pooled: Any) -> Any:
    if sum(size > 1 for size in pooled.shape[1:]) > 1:
        raise ValueError("it gives no one vector for a photo")
    return pooled.flatten(1)
