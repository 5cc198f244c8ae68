"""A result as one line of `frames.jsonl`."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any
from uuid import UUID

import numpy as np
import orjson

from gaze_fusion_ros.results import (
    DriverWarning,
    EgoState,
    FrameResult,
    Gaze,
    PredictedAttention,
    RoadUser,
)
from gaze_fusion_ros.support.arrays import Floats
from gaze_fusion_ros.support.limits import OBJECTS_PER_FRAME

_NO_BOX = np.zeros(4)
_OPTIONS = orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY


def frame_line(result: FrameResult) -> bytes:
    """Return strict JSON, with a line end."""
    return orjson.dumps(frame_record(result), option=_OPTIONS)


def frame_record(result: FrameResult) -> dict[str, object]:
    """Return the fields of a line, with the paths as arrays. Metres are rounded to mm."""
    status, objects = result.status, _road_users(result.objects)
    classes = {each["id"]: each["class"] for each in objects}
    return {
        "stamp_ns": result.stamp_ns,
        "status": {
            "gaze": status.gaze,
            "ego": status.ego,
            "camera": status.camera,
            "sources": dict(status.sources),
        },
        "ego": _ego(result.ego) if result.ego else None,
        "gaze": _gaze(result.gaze) if result.gaze else None,
        "objects": objects,
        "warnings": [_warning(each, classes[each.id]) for each in result.warnings],
        "held_back": [_warning(each, classes[each.id]) for each in result.held_back],
        "predicted_attention": _predicted(result.predicted_attention),
    }


def _ego(ego: EgoState) -> dict[str, object]:
    return {
        "speed_mps": _number(ego.velocity_mps[0]),
        "yaw_rate_rps": round(float(ego.yaw_rate_rps), 4),
        "source": ego.source,
    }


def _predicted(attention: PredictedAttention | None) -> dict[str, object] | None:
    if attention is None:
        return None
    return {"phase": attention.phase, "map": attention.map.astype(float).round(6).tolist()}


def _warning(warning: DriverWarning, class_: object) -> dict[str, object]:
    return {
        "id": warning.id,
        "level": warning.level,
        "ttc_s": _number(warning.ttc_s),
        "reason": warning.reason,
        "class": class_,
        "bearing_deg": round(math.degrees(warning.bearing_rad), 1),
        "side": warning.side,
        "range_m": _number(warning.range_m),
    }


def _gaze(gaze: Gaze) -> dict[str, object]:
    pixel = [round(value, 1) for value in gaze.pixel] if gaze.pixel else None
    return {
        "pixel": pixel,
        "direction_deg": gaze.direction_deg and [round(value, 2) for value in gaze.direction_deg],
        "sigma_deg": _number(gaze.sigma_deg),
        "event": gaze.event,
        "region": gaze.region,
        "slip_deg": _number(gaze.slip_deg),
        "off_road": {
            "now": gaze.off_road.now,
            "look_s": _number(gaze.off_road.look_s),
            "in_30_s": _number(gaze.off_road.in_30_s),
            "distraction": gaze.off_road.distraction,
        },
    }


def _road_users(users: Sequence[RoadUser]) -> list[dict[str, object]]:
    # Rounding takes NumPy as long for one road user as for all.
    boxes = _rounded([_NO_BOX if user.box is None else user.box for user in users], 1)
    positions = _rounded([user.position_m for user in users])
    velocities = _rounded([user.velocity_mps for user in users])
    sizes = _rounded([user.size_m for user in users])
    paths = np.array([user.path for user in users]).round(3)
    return [
        {
            "id": user.id,
            "class": user.label.text if user.is_classified else "unknown",
            "score": _number(user.score),
            "seen": user.seen,
            "box": None if user.box is None else boxes[row],
            "position": positions[row],
            "velocity": velocities[row],
            # Rounding could cost a long, thin ellipse its positive definiteness.
            "covariance": user.covariance[:2, :2].tolist(),
            "size": sizes[row],
            "heading_rad": _number(user.heading_rad),
            "path": paths[row],
            "ttc_s": _number(user.ttc_s),
            "collision_probability": _number(user.collision_probability),
            "awareness": _number(user.awareness),
            "phase": user.phase,
            "gaze_spot": user.gaze_spot and [round(share, 2) for share in user.gaze_spot],
            "predicted_attention": _number(user.predicted_attention),
            "uuid": user.uuid and _uuid_text(user.uuid),
            "sources": list(user.sources),
        }
        for row, user in enumerate(users)
    ]


@lru_cache(maxsize=OBJECTS_PER_FRAME)
def _uuid_text(uuid: bytes) -> str:
    return str(UUID(bytes=uuid))


def _number(value: float | None) -> float | None:
    return None if value is None else round(float(value), 3)


def _rounded(arrays: list[Floats], decimals: int = 3) -> Any:
    return np.array(arrays).round(decimals).tolist()
