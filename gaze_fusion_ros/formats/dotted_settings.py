"""Settings under dotted keys such as `camera.height_m`, as a recorded drive holds them."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from gaze_fusion_ros.config import CAMERAS, EXTRINSICS, Settings
from gaze_fusion_ros.errors import GazeFusionError

_HINTS = {
    "float_type": ", such as 1.5, with no unit or quotes",
    "string_type": '. Put it in quotes, or write "" for none',
}


def dotted(settings: Settings, *, only_given: bool = False) -> dict[str, Any]:
    """Return every value under its dotted key, which is also its name as a ROS parameter."""
    sections = settings.model_dump(exclude_unset=only_given)
    return {f"{name}.{key}": value for name in sections for key, value in sections[name].items()}


def as_stored(settings: Settings) -> dict[str, Any]:
    """Return every value but the extrinsics that were not given, whose zeros would then count."""
    unset = {
        f"{camera}.{name}"
        for camera in CAMERAS
        for name in EXTRINSICS - getattr(settings, camera).given_extrinsics.keys()
    }
    return {key: value for key, value in dotted(settings).items() if key not in unset}


def validated_settings(values: Mapping[str, object]) -> Settings:
    """Return the settings with these values, or raise `GazeFusionError`. Each key must exist."""
    sections: dict[str, dict[str, object]] = {}
    for key, value in values.items():
        section, name = key.split(".")
        sections.setdefault(section, {})[name] = value
    try:
        return Settings.model_validate(sections)
    except ValidationError as error:
        raise GazeFusionError("; ".join(map(_explain, error.errors()))) from None


def _explain(error: ErrorDetails) -> str:
    if error["type"] == "value_error":
        return str(error["ctx"]["error"])
    key = ".".join(map(str, error["loc"]))
    hint = _HINTS.get(error["type"], "")
    return f"{key} is {error['input']!r:.80}, but {error['msg'].replace('Input', 'it', 1)}{hint}"
