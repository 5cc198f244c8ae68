import numpy as np
from filterpy.kalman import ExtendedKalmanFilter, IMMEstimator, KalmanFilter

from gaze_fusion_ros.config import VehicleSettings
from gaze_fusion_ros.tracking import kalman
from gaze_fusion_ros.tracking.measurement import outline
from gaze_fusion_ros.tracking.motion import transition
from gaze_fusion_ros.tracking.state import CRUISING, STATES
from gaze_fusion_ros.tracking.view import View
from tests.scene import CAMERA


def test_the_batched_ekf_agrees_with_one_filterpy_ekf_a_track():
    rng, view = np.random.default_rng(0), View(CAMERA, VehicleSettings())
    truth = np.array([[x, y, 1, 0, 0, 0, 0.4, 4, 1.7, 1.6, 0] for x, y in [(20, 3), (35, -6)]])
    step, drift, noise = transition(0.1, 0.01)[CRUISING], np.eye(STATES) * 1e-4, np.eye(4) * 1e-5
    ours = kalman.Gaussians(truth * 1.05, np.tile(np.eye(STATES) * 0.1, (2, 1, 1)))
    oracles = [ExtendedKalmanFilter(STATES, 4) for _ in truth]
    for oracle, mean, covariance in zip(oracles, ours.mean, ours.covariance, strict=True):
        oracle.x, oracle.P, oracle.F, oracle.Q, oracle.R = mean, covariance, step, drift, noise

    for _ in range(20):
        truth = truth @ step.T
        edges = outline(truth, view).value + rng.normal(0, 0.003, (2, 4))
        ours = kalman.predict(ours, step, drift)
        model = outline(ours.mean, view)
        ours, _ = kalman.update(ours, edges - model.value, model.jacobian, noise)
        for oracle, z in zip(oracles, edges, strict=True):
            oracle.predict()
            oracle.update(z, lambda x: outline(x, view).jacobian, lambda x: outline(x, view).value)

    np.testing.assert_allclose(ours.mean, [oracle.x for oracle in oracles], atol=1e-7)
    np.testing.assert_allclose(ours.covariance, [oracle.P for oracle in oracles], atol=1e-7)


def test_mode_mixing_agrees_with_filterpy():
    steps = np.array([[[1, 0], [0, 0]], [[1, 0.1], [0, 1]]])
    drifts = np.array([np.eye(2) * 1e-3, np.eye(2) * 0.1])
    sensor, noise = np.array([[1.0, 0]]), np.array([[0.04]])
    switching, probabilities = np.array([[0.95, 0.1], [0.05, 0.9]]), np.array([0.6, 0.4])
    filters = [KalmanFilter(2, 1) for _ in steps]
    for one, step, drift in zip(filters, steps, drifts, strict=True):
        one.x, one.F, one.Q, one.H, one.R = np.zeros(2), step, drift, sensor, noise
    oracle = IMMEstimator(filters, probabilities, switching.T)
    modes = kalman.Gaussians(np.zeros((2, 2)), np.array([np.eye(2)] * 2))

    for z in [0.1, -0.1, 0.0, 0.3, 0.7, 1.2, 1.5]:
        modes, probabilities = kalman.mix(modes, probabilities, switching)
        modes = kalman.predict(modes, steps, drifts)
        modes, log_likelihoods = kalman.update(modes, z - modes.mean[:, :1], sensor, noise)
        probabilities = kalman.reweigh(probabilities, log_likelihoods)
        oracle.predict()
        oracle.update(np.array([z]))

    merged = kalman.merge(modes, probabilities)
    np.testing.assert_allclose(probabilities, oracle.mu)
    np.testing.assert_allclose(merged.mean, oracle.x)
    np.testing.assert_allclose(merged.covariance, oracle.P)
