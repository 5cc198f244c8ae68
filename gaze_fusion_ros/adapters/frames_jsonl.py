"""A result as one line of `frames.jsonl`."""

import numpy as np
import orjson

from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.results import FrameResult, Gaze, RoadUser

_OPTIONS = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE


def frame_line(result: FrameResult) -> bytes:
    """Return strict JSON, with a line end."""
    return orjson.dumps(frame_record(result), option=_OPTIONS)


def frame_record(result: FrameResult) -> dict[str, object]:
    """Return the fields of a line. Metres are rounded to millimetres."""
    return {
        "stamp_ns": result.stamp_ns,
        "status": {"gaze": result.status.gaze, "ego": result.status.ego},
        "gaze": _gaze(result.gaze) if result.gaze else None,
        "objects": [_road_user(user) for user in result.objects],
        "warnings": [
            {"id": w.id, "level": w.level, "ttc_s": _number(w.ttc_s), "reason": w.reason}
            for w in result.warnings
        ],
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
    }


def _road_user(user: RoadUser) -> dict[str, object]:
    return {
        "id": user.id,
        "class": user.label.text,
        "score": _number(user.score),
        "seen": user.seen,
        "box": None if user.box is None else _numbers(user.box, 1),
        "position": _numbers(user.position_m),
        "velocity": _numbers(user.velocity_mps),
        # Rounding could cost a long, thin ellipse its positive definiteness.
        "covariance": np.ascontiguousarray(user.covariance[:2, :2]),
        "size": _numbers(user.size_m),
        "heading_rad": _number(user.heading_rad),
        "path": _numbers(user.path),
        "ttc_s": _number(user.ttc_s),
        "awareness": _number(user.awareness),
        "phase": user.phase,
        "gaze_spot": user.gaze_spot and [round(share, 2) for share in user.gaze_spot],
    }


def _number(value: float | None) -> float | None:
    return None if value is None else round(float(value), 3)


def _numbers(values: Floats, decimals: int = 3) -> Floats:
    return np.ascontiguousarray(values.round(decimals))
