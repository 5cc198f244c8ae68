"""Results for the report, from the real pipeline, and made as long as wanted by repeating them."""

import itertools
from dataclasses import replace
from functools import cache

import numpy as np

from gaze_fusion_ros.awareness.phase_maps import PhaseMapper
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.display.report.output import Report
from gaze_fusion_ros.formats.summary import Summary, Tally
from gaze_fusion_ros.geometry.rotations import Rigid
from gaze_fusion_ros.samples import Frame
from gaze_fusion_ros.support.stopwatch import Latency
from tests.scene import CAMERA, Body, Scene, car_ahead, detections, distracted, watching, yawed

APPROACH_S, SPEED_MPS = 5.0, 10.0


@cache
def approach(driver, parked=0, inputs=("twist",)):
    """Return 50 frames of driving up to a standing car, which is 1 s away at the end."""
    gaze = {"attentive": watching(0), "distracted": distracted, None: None}[driver]
    others = (Body(20 + 9 * n, 5 * (-1) ** n) for n in range(parked))
    scene = Scene(Body(speed=SPEED_MPS), (car_ahead(60), *others), APPROACH_S - 0.1, box_noise=0)
    return scene.but(gaze=gaze, inputs=inputs).run()


def calm(results):
    """Return the same frames with no conflict."""
    return [
        replace(
            result,
            objects=tuple(replace(user, ttc_s=None) for user in result.objects),
            warnings=(),
            held_back=(),
        )
        for result in results
    ]


def in_turn(parts, count):
    """Yield this many approaches, one after the other, with new ids and along a winding road."""
    start = Rigid(np.eye(3), np.zeros(3))
    for index, part in zip(range(count), itertools.cycle(parts)):
        for result in part:
            ego = result.ego
            yield replace(
                result,
                stamp_ns=result.stamp_ns + round(index * APPROACH_S * 1e9),
                ego=ego and replace(ego, world_from_base=start @ ego.world_from_base),
                **{
                    name: tuple(replace(one, id=one.id + 100 * index) for one in many)
                    for name in ("objects", "warnings", "held_back")
                    if (many := getattr(result, name))
                },
            )
        turn = yawed(0.05 * np.sin(index / 25) + 0.002)
        start @= Rigid(turn, np.array([APPROACH_S * SPEED_MPS, 0, 0]))


def write_report(path, results, image=None, camera=CAMERA, **summarised):
    """Give the report what a replay would. Return its path."""
    report, tally, mapper = Report(path), Tally(), PhaseMapper()
    for result in results:
        report(Frame(result.stamp_ns, camera, detections(), image), result)
        tally.add(result)
        mapper.add(camera.lens, result)
    fields = {
        "bag": "/drives/generated",
        "frames": tally.frames,
        "processing_s": 1.0,
        "stages": {"tracking": Latency(1.0, 2.0)},
        "status": tally.status,
        "road_users": tally.road_users,
        "advisories": tally.warnings("advisory"),
        "alerts": tally.warnings("alert"),
        "eyes_off_road": tally.off_road.totals(),
        "resets": 0,
        "settings": Settings().model_dump(),
        **{name: {} for name in ("topics", "skipped", "skipped_examples")},
        **{name: [] for name in ("assumptions", "advice", "losses")},
    }
    report.conclude(Summary(**fields | summarised), mapper.maps())
    return path
