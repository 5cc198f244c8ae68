"""A moment's picture, its map, and its line of JSON."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from gaze_fusion_ros.display.style import WHITE
from gaze_fusion_ros.learning.explanation.drives.comparison import Comparer
from gaze_fusion_ros.learning.explanation.drives.moments import Moment
from gaze_fusion_ros.learning.explanation.faithfulness import faithfulness, json_fields
from gaze_fusion_ros.learning.explanation.outputs import write_explanation
from gaze_fusion_ros.results import DriverWarning


def write_moment(
    out: Path,
    comparer: Comparer,
    moment: Moment,
    warning: DriverWarning | None,
    user_id: int | None,
    *,
    with_faithfulness: bool,
) -> dict[str, object]:
    """Write the explanation beside the gaze, and return what to tell of it."""
    compared, method = comparer.compare(moment, user_id), comparer.method.value
    occasion = f"-{warning.level}-{warning.id}" if warning else ""
    subject = "" if user_id is None else f".object-{user_id}"
    picture = out / f"{moment.time_s:08.3f}s{occasion}{subject}.{method}.png"
    left, right = compared.explanation_picture, compared.gaze_picture
    both = np.hstack([left, np.full_like(left[:, :4], WHITE), right])
    scores = compared.plausibility
    line: dict[str, object] = {
        "time_s": round(moment.time_s, 3),
        "stamp_ns": moment.result.stamp_ns,
        "warning": warning and {"id": warning.id, "level": warning.level, "reason": warning.reason},
        "road_user": user_id,
        "method": method,
        "objects": len(compared.evidence.found),
        "blank_objects": compared.blank_objects,
        "gaze_s": round(moment.gaze.seconds, 3) if moment.gaze else 0.0,
        "pcc": scores and round(scores.pcc, 4),
        "rmse": scores and round(scores.rmse, 4),
        **write_explanation(picture, both, compared.heat),
    }
    if with_faithfulness and (image := moment.frame.image) is not None:
        areas = faithfulness(comparer.detector, image, compared.evidence, compared.heat)
        line |= json_fields(areas)
    return line
