"""The libraries that a plain install lacks."""

from importlib.util import find_spec

from gaze_fusion_ros.errors import GazeFusionError


def require(library: str, extra: str) -> None:
    """Name the extra that brings a library, unless it is installed. Nothing is imported."""
    if not find_spec(library):
        raise GazeFusionError(
            f"{library} is not installed: run `pip install '.[{extra}]'` in the checkout"
        )
