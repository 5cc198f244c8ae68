"""JSON files that hold one pydantic model: calibrations, trained parameters and summaries."""

from __future__ import annotations

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from gaze_fusion_ros.errors import GazeFusionError

_Form = TypeVar("_Form", bound=BaseModel)


def read_stored(path: Path, form: type[_Form], what: str, remedy: str) -> _Form:
    """Return the file's content, or raise `GazeFusionError` with the cause and this remedy."""
    try:
        return form.model_validate_json(path.read_text("utf-8-sig", errors="replace"))
    except OSError as error:
        cause = str(error.strerror)
    except ValidationError as error:
        cause = _cause(error, form)
    raise GazeFusionError(f"Cannot use {what} {path}: {cause}. {remedy}")


def _cause(error: ValidationError, form: type[BaseModel]) -> str:
    faults = error.errors()
    for fault in faults:
        version = fault["input"] if fault["loc"] == ("format_version",) else None
        if isinstance(version, int) and version > 1:
            return "it is from a later release"
    missing = {fault["loc"] for fault in faults if fault["type"] == "missing"}
    required = [name for name, field in form.model_fields.items() if field.is_required()]
    if required and all((name,) in missing for name in required):
        return f"it has no {required[0]}, so it is another kind of file"
    place = ".".join(map(str, faults[0]["loc"]))
    return f"{place}: {faults[0]['msg'].removeprefix('Value error, ')}".removeprefix(": ")
