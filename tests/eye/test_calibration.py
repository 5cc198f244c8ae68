import numpy as np
import pytest

from benchmarks.fixtures.headset import pupil_px, sweep_deg
from gaze_fusion_ros.errors import BadMessageError, GazeFusionError
from gaze_fusion_ros.eye.calibration.fit import fit
from gaze_fusion_ros.eye.calibration.model import Calibration, angles_of
from gaze_fusion_ros.eye.line_of_sight import LineOfSight
from gaze_fusion_ros.samples import HeadGaze, Pupil, PupilSample

TIMES_S = np.arange(0, 20, 0.02)
TARGETS_DEG = np.array([sweep_deg(t / 20) for t in TIMES_S])


def readings(targets_deg=TARGETS_DEG, noise_deg=0.3, astray=0.0, eye=0):
    rng = np.random.default_rng(0)
    looks = targets_deg + rng.normal(0, noise_deg, targets_deg.shape)
    elsewhere = (np.arange(len(looks)) % 100) < 100 * astray
    looks[elsewhere] = rng.uniform(-25, 25, (elsewhere.sum(), 2))
    return np.array([pupil_px(look, eye) for look in looks])


def test_the_error_is_true_and_looks_elsewhere_are_rejected():
    found = fit(readings(astray=0.2), TARGETS_DEG, is_curved=True)
    assert found.outliers == pytest.approx(0.2 * found.readings, rel=0.15)
    assert 0.35 < found.mapping.error_deg < 0.7
    for target in ((0, 0), (12, -7), (-10, 9)):
        assert found.mapping.apply(pupil_px(target))[0] == pytest.approx(target, abs=0.3)


def test_beyond_the_calibrated_range_the_uncertainty_covers_the_error():
    mapping = fit(readings(), TARGETS_DEG, is_curved=True).mapping
    angles_deg, sigma_deg = mapping.apply(pupil_px((-35, 5)))
    assert sigma_deg > 3 * mapping.apply(pupil_px((0, 0)))[1]
    assert np.hypot(*(angles_deg - (-35, 5))) < 2.5 * sigma_deg


@pytest.mark.parametrize(
    ("targets_deg", "changes", "message"),
    [
        (TARGETS_DEG, {"noise_deg": 3}, r"its error is 3\.\d degrees"),
        (TARGETS_DEG, {"astray": 0.7}, "its error is"),
        (TARGETS_DEG / 5, {}, "less than 12 degrees"),
        (TARGETS_DEG[:, [0, 0]] * 2, {}, "less than 12 degrees"),
        (TARGETS_DEG[:2], {}, "less than 12 degrees"),
    ],
    ids=["noisy", "inattentive", "too narrow", "one diagonal", "two samples"],
)
def test_a_poor_fit_is_refused(targets_deg, changes, message):
    with pytest.raises(GazeFusionError, match=message):
        fit(readings(targets_deg, **changes), targets_deg, is_curved=True)


def test_a_pupil_that_never_moves_is_refused():
    with pytest.raises(GazeFusionError):
        fit(np.full_like(TARGETS_DEG, 50), TARGETS_DEG, is_curved=True)


@pytest.fixture(scope="module")
def both_eyes():
    fits = (fit(readings(eye=eye), TARGETS_DEG, is_curved=True) for eye in (0, 1))
    sized = [each.mapping.model_copy(update={"image_size": (192, 192)}) for each in fits]
    return Calibration(
        driver="", recorded_ns=0, mappings=dict(zip(("eye0", "eye1"), sized, strict=True))
    )


def look(eye, target, stamp_ns=0, size=(192, 192)):
    pupil = target and Pupil(pupil_px(target, eye), (20, 20), 0, 1)
    return PupilSample(stamp_ns, eye, size, pupil)


def test_two_eyes_are_averaged_and_either_serves_alone(both_eyes):
    line = LineOfSight(both_eyes)

    def right_deg(sample):
        direction = line.of(sample).direction
        return None if direction is None else round(angles_of(direction)[0])

    assert right_deg(look(0, (4, 0))) == 4
    assert right_deg(look(1, (6, 0))) == 5
    assert right_deg(look(0, None)) == 6
    assert right_deg(look(0, None, stamp_ns=10**8)) is None
    assert right_deg(look(0, (4, 0), stamp_ns=10**8)) == 4
    assert right_deg(look(1, (-9, 0), stamp_ns=10**8)) is None


def test_a_calibration_of_pupils_overrules_the_vendor_and_keeps_to_its_image_size(both_eyes):
    line = LineOfSight(both_eyes)
    assert line.of(HeadGaze(0, np.array([0, 0, 1.0]))) is None
    with pytest.raises(BadMessageError, match=r"\(400, 400\), and was calibrated at"):
        line.of(look(0, (0, 0), size=(400, 400)))


def at_30_hz(line, targets, lag=0):
    """Return the looks of two cameras 8 ms apart, of which the second is `lag` images late."""
    samples = [
        look(eye, targets[eye], (index - eye * lag) * 33_000_000 + eye * 8_000_000)
        for index in range(lag, 20)
        for eye in (0, 1)
    ]
    return list(filter(None, map(line.of, samples)))[10:]


@pytest.mark.parametrize(
    ("targets", "lag"), [((None, (4, 0)), 0), (((4, 0), None), 0), (((4, 0), None), 3)]
)
def test_a_camera_that_finds_no_pupil_does_not_interrupt_the_other(both_eyes, targets, lag):
    looks = at_30_hz(LineOfSight(both_eyes), targets, lag)
    assert looks
    assert all(each.direction is not None for each in looks)


@pytest.mark.parametrize("lag", [0, 2])
def test_eyes_that_disagree_give_no_gaze_however_their_images_interleave(both_eyes, lag):
    looks = at_30_hz(LineOfSight(both_eyes), ((4, 0), (-9, 0)), lag)
    assert {each.direction is None for each in looks} == {True}


def test_a_calibration_of_pupils_that_never_come_is_named(both_eyes):
    line, ahead = LineOfSight(both_eyes), np.array([0, 0, 1.0])
    line.of(HeadGaze(0, ahead))
    with pytest.raises(BadMessageError, match="it needs eye0 or eye1"):
        line.of(HeadGaze(2 * 10**9, ahead))
