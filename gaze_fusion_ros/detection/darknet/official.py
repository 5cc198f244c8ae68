"""Downloads the official YOLOv4 files."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import pooch
import requests

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.support.staging import staged_file

_RELEASES = "https://github.com/AlexeyAB/darknet/releases/download"
_CFGS = "https://raw.githubusercontent.com/AlexeyAB/darknet/59596d7880f6504768df41d6daa586f5cb2b932f/cfg"


@dataclass(frozen=True, slots=True)
class OfficialFile:
    """Where a file is published, and its checksum."""

    folder_url: str
    name: str
    sha256: str


OFFICIAL_MODELS = {
    "yolov4-tiny": (
        OfficialFile(
            _CFGS,
            "yolov4-tiny.cfg",
            "f858e3724962eedf3ac44e3b6cb3f0c3d9ed067c306bb831f539c578b924c90e",
        ),
        OfficialFile(
            f"{_RELEASES}/yolov4",
            "yolov4-tiny.weights",
            "cf9fbfd0f6d4869b35762f56100f50ed05268084078805f0e7989efe5bb8ca87",
        ),
    ),
    "yolov4": (
        OfficialFile(
            _CFGS, "yolov4.cfg", "a6d0f8e5c62cc8378384f75a8159b95fa2964d4162e33351b00ac82e0fc46a34"
        ),
        OfficialFile(
            f"{_RELEASES}/darknet_yolo_v3_optimal",
            "yolov4.weights",
            "e8a4f6c62188738d86dc6898d82724ec0964d0eb9d2ae0f0a9d53d65d108d562",
        ),
    ),
}


def fetch(
    file: OfficialFile, folder: Path, mirror: str | None = None, *, progress: bool = False
) -> Path:
    """Download a file unless the folder has it already. Only a verified file gets its name."""
    path, url = folder / file.name, f"{(mirror or file.folder_url).rstrip('/')}/{file.name}"
    if path.exists() and pooch.file_hash(path) != file.sha256:
        raise GazeFusionError(
            f"{path} is not the official file: it is damaged, or one of your own. "
            "Move it away, then fetch again."
        )
    if path.exists():
        return path
    pooch.get_logger().setLevel("WARNING")
    try:
        with staged_file(path) as new:
            pooch.retrieve(url, f"sha256:{file.sha256}", new.name, new.parent, progressbar=progress)
    except requests.RequestException as error:
        raise GazeFusionError(
            f"cannot download {url}: {error}. Use --mirror, or copy the file into {folder}."
        ) from None
    except ValueError as error:
        raise GazeFusionError(f"the download of {url} is refused: {error}") from None
    return path
