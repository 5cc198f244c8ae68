import numpy as np
import pytest

from benchmarks.fixtures.scene import Body, Scene, at, seconds

FOLLOWING = Scene(Body(speed=10), (Body(30, 0, speed=10),), duration=1, box_noise=0)


def test_a_faster_camera_is_no_surer_of_a_speed():
    slow, fast = (at(FOLLOWING.but(frame_hz=hz).run(), 0.5).objects[0] for hz in (10, 60))
    assert np.diag(fast.covariance)[2:] == pytest.approx(np.diag(slow.covariance)[2:], rel=0.15)


def test_weak_boxes_take_as_long_to_be_believed_at_any_rate():
    def believed_s(hz):
        weak = Body(30, 0, speed=10, score=lambda t: 0.6 if t == 0 else 0.42)
        results = FOLLOWING.but(others=(weak,), frame_hz=hz).run()
        return next(seconds(result) for result in results if result.objects)

    assert believed_s(60) == pytest.approx(believed_s(10), abs=0.2)
