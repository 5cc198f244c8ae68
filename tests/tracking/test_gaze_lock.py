import numpy as np
import pytest

from benchmarks.fixtures.scene import Body, Scene, at, distracted, missed, watching
from gaze_fusion_ros.config import Settings, TrackingSettings

DETECTOR_ALONE = Settings(tracking=TrackingSettings(fuse_gaze=False))
# A crossing car brakes hard just as the detector loses it for a second.
CROSSING = Body(25, -14, speed=7, heading=np.pi / 2, braking=6, brakes_at=2, score=missed(2, 3))
SCENE = Scene(Body(), (CROSSING,), duration=3)


def positions(results):
    return np.array([o.position_m for result in results for o in result.objects])


@pytest.mark.parametrize("bias_px", [0, 25])
def test_a_pursuit_carries_a_track_through_missed_detections(bias_px):
    scene = SCENE.but(gaze=lambda scene, t: scene.centre_px(0, t) + np.array([bias_px, 0]))
    (car,) = at(scene.run(), 2.9).objects
    constant_speed_error_m = 6 * 0.9**2 / 2
    assert not car.seen
    assert abs(car.position_m[1] - scene.position(0, 2.9)[1]) < constant_speed_error_m / 3
    assert not at(scene.run(DETECTOR_ALONE), 2.9).objects


def resting_in_its_way(scene, _t):
    return scene.centre_px(0, 1.9)


@pytest.mark.parametrize("gaze", [distracted, resting_in_its_way, watching(0, start=2.1)])
def test_a_gaze_that_has_not_followed_a_track_never_moves_it(gaze):
    scene = SCENE.but(gaze=gaze)
    np.testing.assert_array_equal(positions(scene.run()), positions(scene.run(DETECTOR_ALONE)))


def test_a_glance_away_does_not_take_the_track_along():
    def glance(scene, t):
        return scene.centre_px(0, t) + np.array([60 * (t > 1.95), 0])

    scene = SCENE.but(gaze=glance, duration=2.2)
    np.testing.assert_allclose(
        positions(scene.run()), positions(scene.run(DETECTOR_ALONE)), atol=0.15
    )


def test_a_weak_detection_that_the_driver_looks_at_starts_a_track_sooner():
    def first_published(scene, settings=None):
        return next(index for index, result in enumerate(scene.run(settings)) if result.objects)

    scene = Scene(Body(), (Body(30, 2, score=lambda _: 0.43),), duration=1.5, gaze=watching(0))
    assert first_published(scene) <= 4
    assert (
        first_published(scene.but(gaze=distracted)) == first_published(scene, DETECTOR_ALONE) >= 9
    )


def test_the_part_that_is_looked_at_is_marked_on_that_road_user_alone():
    def lower_left(scene, t):
        left, top, right, bottom = scene.box(0, t)
        return np.array([0.8 * left + 0.2 * right, 0.25 * top + 0.75 * bottom])

    near, beside = Scene(Body(), (Body(12, 2), Body(25, -3)), gaze=lower_left).run()[-1].objects
    assert near.gaze_spot == pytest.approx((0.2, 0.75), abs=0.06)
    assert beside.gaze_spot is None


def test_gaze_never_moves_a_track_that_is_detected():
    scene = SCENE.but(gaze=watching(0), duration=1.9)
    np.testing.assert_array_equal(positions(scene.run()), positions(scene.run(DETECTOR_ALONE)))


def test_a_pursuit_goes_on_carrying_a_track_after_a_blink():
    scene = SCENE.but(gaze=lambda scene, t: None if 2.05 < t < 2.2 else scene.centre_px(0, t))
    (car,) = at(scene.run(), 2.9).objects
    assert car.position_m[1] == pytest.approx(scene.position(0, 2.9)[1], abs=1)


def test_a_small_hop_of_the_eyes_does_not_fling_a_missed_track_away():
    def place_a_second_later_m(hop_px):
        def gaze(scene, t):
            return scene.centre_px(0, t) + np.array([hop_px * (t > 1.95), 0]) if t < 2.35 else None

        steady = Body(25, -14, speed=7, heading=np.pi / 2, score=missed(2, 3))
        (car,) = Scene(Body(), (steady,), duration=2.4, gaze=gaze).run()[-1].objects
        return car.path[2, 2]

    # The hop itself is half a metre there.
    assert place_a_second_later_m(12) == pytest.approx(place_a_second_later_m(0), abs=0.8)
