"""The Python names and examples in the manual of commit 3690f80 work as it shows them.

These imports are a promise to users. When a module moves, they must not follow it.
"""

import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from benchmarks.fixtures import bag_builder as build
from benchmarks.fixtures.drawn_eye import draw_eye
from gaze_fusion_ros.adapters.drive import Drive
from gaze_fusion_ros.adapters.fleet.replay import replay_fleet
from gaze_fusion_ros.adapters.replay import replay
from gaze_fusion_ros.adapters.run import Run
from gaze_fusion_ros.adapters.settings_file import settings_from
from gaze_fusion_ros.awareness.features import NAMES
from gaze_fusion_ros.awareness.phase_maps import PhaseMapper, PhaseMaps
from gaze_fusion_ros.display.heat_maps import draw_heat_map
from gaze_fusion_ros.display.overlay import draw_overlay
from gaze_fusion_ros.display.report.output import REPORT_PAGE
from gaze_fusion_ros.display.video import OVERLAY_VIDEO
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.eye.pupil.tracker import PupilTracker, find_pupil
from gaze_fusion_ros.pipeline import Pipeline
from gaze_fusion_ros.results import RoadUser
from gaze_fusion_ros.samples import Frame, Twist
from gaze_fusion_ros.simulation.drive import simulate

pytestmark = pytest.mark.usefixtures("stored")
MODULES = re.findall(
    r"^from gaze_fusion_ros\.(\S+)", Path(__file__).read_text("utf-8"), re.MULTILINE
)


@pytest.fixture
def frames():
    settings = settings_from({})
    with Drive(Path("simulated/bag"), settings) as drive:
        return list(Run(settings).frames(drive))


def test_each_module_can_be_a_programs_first_import():
    # A cycle of imports shows only from some of its ends, and only while none of it is loaded.
    script = f"""
import importlib, sys
for module in {MODULES}:
    importlib.import_module("gaze_fusion_ros." + module)
    for name in [name for name in sys.modules if name.startswith("gaze_fusion_ros")]:
        del sys.modules[name]
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_replay_and_its_results_one_by_one():
    settings = settings_from({"vehicle.width_m": 1.9})
    assert replay("simulated/bag", "out", settings).alerts == 1
    with Drive(Path("simulated/bag"), settings) as drive:
        warned = [
            (result.stamp_ns, warning.level, warning.reason)
            for result in Run(settings).results(drive)
            for warning in result.warnings
        ]
    stamp_ns, level, reason = warned[-1]
    assert (type(stamp_ns), level, type(reason)) == (int, "alert", str)


@pytest.mark.parametrize(
    ("output", "name"), [(OVERLAY_VIDEO, "overlay.mp4"), (REPORT_PAGE, "report.html")]
)
def test_a_replay_writes_a_further_output(output, name):
    replay("imported", "out", outputs=[output])
    assert Path("out", name).stat().st_size > 1000


def test_a_fleet_is_replayed():
    shutil.copytree("imported", "drives/one")
    replay_fleet("drives", "out")
    assert len(list(Path("out").glob("*/frames.jsonl"))) == 1


def test_a_fault_that_the_user_can_mend_raises_our_error():
    with pytest.raises(GazeFusionError, match="missing"):
        replay("missing", "out")


def test_attention_is_predicted_only_when_it_is_asked_for():
    bag = build.write_bag(Path("drive"), [*build.rig(), ("/image", build.compressed_image(0))])
    values = {"detector.model": "demo", "detector.device": "cpu"}
    settings = settings_from(values | {"predicted_attention.model": "attention.onnx"})
    for options, is_predicted in ({}, False), ({"attention": "predicted"}, True):
        with Drive(bag, settings) as drive:
            (result,) = Run(settings, **options).results(drive)
        assert (result.predicted_attention is not None) == is_predicted


def test_stored_phase_maps_are_read_and_drawn():
    maps = PhaseMaps.model_validate_json(Path("replay/attention.json").read_bytes())
    assert maps.seconds("examining") > 1
    assert maps.heat("examining").ndim == 2
    assert draw_heat_map(maps, "examining", np.zeros((360, 640, 3), np.uint8)).any()


def test_phase_maps_are_collected_for_all_road_users_or_one(frames):
    watched = frames[-1][1].objects[0].id
    mappers = PhaseMapper(), PhaseMapper(road_user=watched), PhaseMapper(road_user=watched + 7)
    for frame, result in frames:
        for mapper in mappers:
            mapper.add(frame.camera.lens, result)
    everyone, one, absent = (mapper.maps() for mapper in mappers)
    assert min(everyone.seconds("examining"), one.seconds("examining")) > 1
    assert absent is None


def test_an_overlay_is_drawn_for_a_frame_and_its_result(frames):
    assert (draw_overlay(*frames[0]) != draw_overlay(*frames[-1])).any()


def test_a_road_user_has_its_features_in_the_order_of_their_names(frames):
    user = frames[-1][1].objects[0]
    assert isinstance(user, RoadUser)
    assert len(user.features) == len(NAMES) == 30


def test_simulated_samples_go_through_the_pipeline_and_absurd_ones_are_counted():
    inputs, pipeline = simulate("left-turn", 0).inputs, Pipeline(settings_from({}))
    for sample in inputs:
        if isinstance(sample, Frame):
            result = pipeline.process(sample)
        else:
            pipeline.add(sample)
    assert result.warnings[0].level == "alert"
    twist = next(sample for sample in inputs if isinstance(sample, Twist))
    pipeline.add(replace(twist, stamp_ns=-1))
    pipeline.add(replace(twist, linear_mps=np.full(3, np.nan)))
    assert pipeline.skipped == {"no stamp": 1, "absurd numbers in Twist": 1}


def test_a_pupil_is_found_and_tracked():
    eye = draw_eye((90, 100))
    for pupil in find_pupil(eye), PupilTracker().update(0, eye):
        assert pupil.center_px == pytest.approx((90, 100), abs=1)
