"""Settings as YAML in ROS parameter form: reading, overriding and writing them."""

import difflib
import json
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from typing import Any

from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.dotted_settings import dotted, validated_settings
from gaze_fusion_ros.formats.text import parse_yaml, yaml_text

FORMAT_VERSION = 1
_PARAMETERS = "ros__parameters"
_NODES = [f"gaze_fusion/{name}" for name in ("perception", "pupils", "pupil_core", "tones")]
_NOT_SETTINGS = {"use_sim_time", "format_version"}
# No path or topic holds these. They come from a backslash between double quotes.
_UNUSABLE_CHARACTER = re.compile(r"[\x00-\x08\ud800-\udc7f\udd00-\udfff]")
_MAY_BE_EMPTY = {"", *Settings.model_fields}
_UNIT = re.compile(r"_(m|cm|mm|s|ms|sec|deg|rad|px)$")
_ALIKE = 0.75  # Two swapped letters in a word of four.


def load_settings(
    config: Path | list[Path] | None,
    overrides: Sequence[str] | None,
    parameters: Mapping[str, object] | None = None,
) -> Settings:
    """Return the defaults, changed by each file, by a node's parameters and by each `key=value`."""
    values: dict[str, object] = {}
    for file in config if isinstance(config, list) else filter(None, [config]):
        values |= _read_file(file)
    values |= _own_parameters(parameters or {})
    overridden = dict(map(_read_override, overrides or ()))
    return settings_from(values | overridden).overriding(overridden)


def settings_from(values: Mapping[str, object]) -> Settings:
    """Check values under dotted keys, such as `camera.height_m`, and return them as settings."""
    for key, value in values.items():
        if key not in _keys():
            raise GazeFusionError(_unknown(key))
        if isinstance(value, str) and _UNUSABLE_CHARACTER.search(value):
            raise GazeFusionError(f"{key} is {value!r}. Write it in single quotes.")
    return validated_settings(values)


def settings_from_parameters(values: Mapping[str, object]) -> Settings:
    """Do the same for a node's parameters, which may have come from a settings file."""
    return settings_from(_own_parameters(values))


def is_foreign(key: str) -> bool:
    """Whether a ROS parameter is neither one of ours nor a near miss of one.

    Launch files such as Autoware's hand the vehicle's parameters to every node in their scope.
    """
    return key not in _NOT_SETTINGS and key not in _keys() and _meant(key) is None


def descriptions() -> dict[str, str]:
    """Return what each setting means, under its dotted key."""
    return {
        f"{section_name}.{name}": field.description
        for section_name, section in Settings()
        for name, field in type(section).model_fields.items()
    }


def settings_text(settings: Settings, *, only_given: bool = False) -> str:
    """Return a settings file that holds each value under its description."""
    lines = [
        "# Settings of gaze_fusion_ros. A file of your own needs only those that you change.",
        "/**:",
        f"  {_PARAMETERS}:",
        f"    format_version: {FORMAT_VERSION}",
    ]
    for section_name, values in settings.model_dump(exclude_unset=only_given).items():
        section = type(getattr(settings, section_name))
        lines += ["", *_comment(section.__doc__ or "", indent=4), f"    {section_name}:"]
        for name, value in values.items():
            lines += _comment(section.model_fields[name].description, indent=6)
            lines.append(f"      {name}: {json.dumps(value, ensure_ascii=False)}")
    return "\n".join(lines) + "\n"


def _comment(text: str, indent: int) -> list[str]:
    margin = " " * indent + "# "
    return textwrap.wrap(
        " ".join(text.split()), 100, initial_indent=margin, subsequent_indent=margin
    )


def _read_file(path: Path) -> dict[str, object]:
    try:
        document, *others = parse_yaml(yaml_text(path)) or [None]
    except OSError as error:
        raise GazeFusionError(f"cannot read the settings file {path}: {error.strerror}") from None
    except ValueError as error:
        raise GazeFusionError(f"{path} is not valid YAML: {error}") from None
    if others:
        raise GazeFusionError(f"{path} holds several YAML documents. Join them, without the ---.")
    if not isinstance(document, dict | None):
        raise GazeFusionError(
            f"{path} holds no settings. `gaze-fusion settings` prints an example."
        )
    values = _ours(document or {}, path)
    if document and not values:
        raise GazeFusionError(f"{path} has parameters only for other nodes. Put ours under /**.")
    if any(_PARAMETERS in key for key, _ in _flatten(document or {})):
        # Only a file in ROS's form can serve other nodes too.
        values = {key: value for key, value in values.items() if not is_foreign(key)}
    return _only_settings(values, str(path))


def _own_parameters(values: Mapping[str, object]) -> dict[str, object]:
    ours = {key: value for key, value in values.items() if not is_foreign(key)}
    return _only_settings(ours, "the parameter file")


def _only_settings(values: Mapping[str, object], source: str) -> dict[str, object]:
    if values.get("format_version", FORMAT_VERSION) not in (FORMAT_VERSION, str(FORMAT_VERSION)):
        raise GazeFusionError(
            f"{source} has format_version {values['format_version']!r}, and this release reads "
            f"{FORMAT_VERSION}. Upgrade gaze_fusion_ros."
        )
    return {
        key: value
        for key, value in values.items()
        if key not in _NOT_SETTINGS and not (value is None and key in _MAY_BE_EMPTY)
    }


def _ours(document: Mapping[Any, Any], path: Path) -> dict[str, Any]:
    """Return the parameters for our nodes. The file may serve the vehicle's other nodes too."""
    known, general, named = _keys(), {}, {}
    seen: dict[str, object] = {}
    for key, value in _flatten(document):
        section, _, name = (part.strip("./") for part in key.rpartition(_PARAMETERS))
        node = section.replace("./", "/").replace(".", "/")
        if name in known and (earlier := seen.setdefault(f"{node} {name}", value)) is not value:
            raise GazeFusionError(
                f"{path} sets {name} to {earlier!r} and to {value!r}. Remove one."
            )
        if node in _NODES:
            named[name] = value
        elif not node or any(fnmatch(ours, node) for ours in _NODES):
            general[name] = value
        elif name in known:
            raise GazeFusionError(
                f"{path} sets {name} for {section}, which is not one of our nodes. "
                f"Put it under /** or /{_NODES[0]}."
            )
    return general | named


def _read_override(text: str) -> tuple[str, object]:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise GazeFusionError(f"--set {text}: write key=value, such as vehicle.width_m=1.9")
    if isinstance(dotted(Settings()).get(key), str):
        return key, value
    try:
        return key, next(iter(parse_yaml(value)), None)
    except ValueError:
        return key, value


def _flatten(tree: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if value and isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", None if value == {} else value


@cache
def _keys() -> tuple[str, ...]:
    return tuple(dotted(Settings()))


def _meant(key: str) -> str | None:
    """Return the setting that `key` narrowly misses, if there is one."""
    key = key.lower()
    return _closest(key, [ours for ours in _keys() if _is_near_miss(key, ours)], cutoff=0)


def _is_near_miss(key: str, ours: str) -> bool:
    section, _, name = key.rpartition(".")
    our_section, our_name = ours.split(".")
    if ours == f"{key}.enabled" or re.sub(r"\W", "_", key) == ours.replace(".", "_"):
        return True
    if name == our_name and section.startswith(("gaze_fusion", "perception.")):
        return True
    if name == our_name and section in _MAY_BE_EMPTY and _UNIT.search(name):
        return True  # Wrongly indented. A name with no unit, such as `model`, could be anyone's.
    # Part by part, or a long section would make every name in it look alike.
    return bool(
        _closest(section, [our_section], _ALIKE)
        and _closest(_UNIT.sub("", name), [our_name, _UNIT.sub("", our_name)], _ALIKE)
    )


def _closest(word: str, choices: Sequence[str], cutoff: float) -> str | None:
    return next(iter(difflib.get_close_matches(word, choices, n=1, cutoff=cutoff)), None)


def _unknown(key: str) -> str:
    nearest = _meant(key) or _closest(key, _keys(), cutoff=0.6)
    hint = f"Did you mean {nearest}?" if nearest else "`gaze-fusion settings` lists them all."
    return f"there is no setting {key}. {hint}"
