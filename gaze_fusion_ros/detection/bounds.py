"""Holds a model's files and tensors to the stated limits, before they take any memory."""

from collections.abc import Collection
from pathlib import Path

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.support import limits


def check_description_size(path: Path) -> None:
    """Refuse a file that accompanies a model's weights, if it is too long."""
    if path.is_file() and (size := path.stat().st_size) > limits.NETWORK_TEXT_BYTES:
        raise GazeFusionError(
            f"{path} has {size:,} bytes, and the limit for a model's description is "
            f"{limits.NETWORK_TEXT_BYTES:,}. Check that it is the right file."
        )


def read_text(path: Path) -> str:
    """Return a `.cfg` or `.names` file's text. All that we look for in them is ASCII."""
    check_description_size(path)
    text = path.read_text("utf-8-sig", errors="replace")
    if "\0" in text:
        raise GazeFusionError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    return text


def read_names(path: Path) -> list[str]:
    """Return the classes in a `.names` file."""
    return read_text(path).strip().splitlines()


def check_weights_size(size_bytes: int, origin: object) -> None:
    """Refuse a network with too many weights."""
    if size_bytes > limits.NETWORK_WEIGHTS_BYTES:
        raise GazeFusionError(
            f"{origin} has {size_bytes:,} bytes of weights, and the limit is "
            f"{limits.NETWORK_WEIGHTS_BYTES:,}. Use a smaller network."
        )


def check_activations(counts: Collection[int], origin: object) -> None:
    """Refuse a network whose layers give so many float32 values each."""
    for what, size_bytes, limit in (
        ("one layer", 4 * max(counts, default=0), limits.LAYER_ACTIVATION_BYTES),
        ("all layers", 4 * sum(counts), limits.NETWORK_ACTIVATION_BYTES),
    ):
        if size_bytes > limit:
            raise GazeFusionError(
                f"{origin} needs {size_bytes:,} bytes for the output of {what}, and the limit is "
                f"{limit:,}. Use a smaller network or input size."
            )
