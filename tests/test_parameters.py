import json
from dataclasses import replace

import pytest

from benchmarks.fixtures.scene import Body, Scene, car_ahead, watching
from gaze_fusion_ros.config import Settings, TrackingSettings
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.parameters import BUNDLED_PARAMETERS, load_parameters

BUNDLED = load_parameters(TrackingSettings())


def naming(folder, content):
    (folder / "own.json").write_text(content if isinstance(content, str) else json.dumps(content))
    return TrackingSettings(parameters_file=str(folder / "own.json"))


def test_a_parameter_that_a_file_lacks_has_the_bundled_value(tmp_path):
    own = load_parameters(naming(tmp_path, {"tracking": {"gate_chi2": 9}}))
    assert own.tracking == replace(BUNDLED.tracking, gate_chi2=9)
    assert (own.hazards, own.look_gate) == (BUNDLED.hazards, BUNDLED.look_gate)


def test_a_written_file_holds_every_parameter():
    assert json.loads(BUNDLED.to_json()) == json.loads(BUNDLED_PARAMETERS.read_text())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"tracking": {"gate_chi": 9}}, "tracking.gate_chi"),
        ({"tracking": {"bias_time_s": 0}}, "tracking.bias_time_s"),
        ({"tracking": {"agility": [1, 1]}}, "tracking.agility"),
        ({"hazards": {"seen_braking_mps2": [1, 1]}}, "must exceed the first"),
        ('{"look_gate": {"prior_s": NaN}}', "look_gate.prior_s"),
        ({"tracking": 3}, "tracking"),
        ({"format_version": 2}, "a later release"),
        ({"trained_on": "another kind of file"}, "trained_on"),
        ("", "Invalid JSON"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause_and_the_remedy(tmp_path, content, cause):
    with pytest.raises(GazeFusionError, match=f"{cause}.*gaze-fusion train tracker"):
        load_parameters(naming(tmp_path, content))


def test_each_stage_takes_its_parameters_from_the_file(tmp_path):
    scene = Scene(Body(speed=10), (car_ahead(30),), duration=2, gaze=watching(0, 0.3))

    def last(**content):
        return scene.run(Settings(tracking=naming(tmp_path, content)))[-1]

    usual = last()
    wide = last(tracking={"shape_sigma_m": 3})
    assert wide.objects[0].covariance[1, 1] > 10 * usual.objects[0].covariance[1, 1]
    assert usual.warnings
    assert not last(hazards={"wander_mps2": 900}).warnings
    assert last(look_gate={"prior_s": 50}).objects[0].awareness < 0.1 < usual.objects[0].awareness
