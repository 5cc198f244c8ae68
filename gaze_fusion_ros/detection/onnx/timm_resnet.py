"""DETR's ResNet is stored for timm, which needs torchvision. transformers has the same network."""

from typing import Any

_RESNET_DEPTHS = {"resnet50": [3, 4, 6, 3], "resnet101": [3, 4, 23, 3]}
# It goes under other names, with its stages and the layers of a block counted from 0.
_RESNET_NAMES = {
    r"model\.conv1\.": "model.embedder.embedder.convolution.",
    r"model\.bn1\.": "model.embedder.embedder.normalization.",
    **{rf"model\.layer{n + 1}\.": f"model.encoder.stages.{n}.layers." for n in range(4)},
    **{rf"(\d)\.conv{n + 1}\.": rf"\1.layer.{n}.convolution." for n in range(3)},
    **{rf"(\d)\.bn{n + 1}\.": rf"\1.layer.{n}.normalization." for n in range(3)},
    r"\.downsample\.0\.": ".shortcut.convolution.",
    r"\.downsample\.1\.": ".shortcut.normalization.",
}


def without_timm(stored: dict[str, Any]) -> tuple[dict[str, Any], dict[str, str] | None]:
    """Return a model's `config.json` for transformers' own ResNet, and the `key_mapping` for it."""
    depths = _RESNET_DEPTHS.get(stored.get("backbone", ""))
    is_plain = stored["model_type"] == "detr" and not stored.get("dilation")
    if not (depths and is_plain and stored.get("use_timm_backbone", True)):
        return stored, None
    stages = [f"stage{n + 1}" for n in range(4)]
    resnet = {"model_type": "resnet", "depths": depths, "out_features": stages}
    changes = {"backbone_config": resnet, "backbone": None, "backbone_kwargs": None}
    return stored | changes | {"use_timm_backbone": False}, _RESNET_NAMES
