import pytest
from numba.core.event import install_recorder

from benchmarks.fixtures.scene import Body, Scene, car_ahead, missed, person, play, watching
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.pipeline import Pipeline


@pytest.mark.parametrize("inputs", [(), ("odometry",)])
def test_no_frame_waits_for_compiled_code(inputs):
    """A slice of one row is another type to numba than a slice of two."""
    others = car_ahead(25, score=missed(1.2, 1.5)), person(30, 5, score=missed(0, 0.8))
    stream = Scene(Body(speed=10), others, duration=2, inputs=inputs, gaze=watching(0)).stream()
    pipeline = Pipeline(Settings())
    with install_recorder("numba:compiler_lock") as loads:
        results = play(stream, pipeline)
    assert any(result.warnings for result in results)
    assert not loads.buffer
