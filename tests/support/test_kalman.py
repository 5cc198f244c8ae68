import numpy as np
from filterpy.kalman import ExtendedKalmanFilter, IMMEstimator, KalmanFilter

from gaze_fusion_ros.config import TrackingSettings
from gaze_fusion_ros.parameters import load_parameters
from gaze_fusion_ros.support import kalman
from gaze_fusion_ros.tracking.motion import Step, transition
from gaze_fusion_ros.tracking.state import CRUISING, STATES
from tests.tracking.test_measurement import box_model

STEP = Step(0.1, 0.0, 0.0, 0.01, 0.0, 0.0, True, 0.0, 0.0, 0.0, 0.0, True)


def test_the_ekf_agrees_with_filterpy():
    rng, drift = np.random.default_rng(0), np.eye(STATES) * 1e-4
    noise = 1e-5 * (np.eye(4) + np.ones((4, 4)))
    truth = np.array([20, 3, 4, 0, 0, 0.5, 0.4, 4, 1.7, 1.6, 0, 0, 0, 0, 0])
    mean, covariance = truth * 1.05, np.eye(STATES) * 0.01
    oracle = ExtendedKalmanFilter(STATES, 4)
    oracle.x, oracle.P, oracle.Q, oracle.R = mean.copy(), covariance.copy(), drift, noise

    parameters = load_parameters(TrackingSettings()).tracking.record
    for _ in range(20):
        oracle.F = transition(truth, CRUISING, STEP, parameters)
        truth = oracle.F @ truth
        edges = box_model(truth)[0] + rng.normal(0, 0.003, 4)
        kalman.predict(mean, covariance, oracle.F, drift)
        expected, jacobian = box_model(mean)
        kalman.update(mean, covariance, edges - expected, jacobian, noise)
        oracle.predict()
        oracle.update(edges, lambda x: box_model(x)[1], lambda x: box_model(x)[0])

    np.testing.assert_allclose(mean, oracle.x, atol=1e-7)
    np.testing.assert_allclose(covariance, oracle.P, atol=1e-7)


def test_mode_mixing_agrees_with_filterpy():
    steps = np.array([[[1.0, 0], [0, 0]], [[1, 0.1], [0, 1]]])
    drifts = np.array([np.eye(2) * 1e-3, np.eye(2) * 0.1])
    sensor, noise = np.array([[1.0, 0]]), np.array([[0.04]])
    switching, probabilities = np.array([[0.95, 0.1], [0.05, 0.9]]), np.array([0.6, 0.4])
    filters = [KalmanFilter(2, 1) for _ in steps]
    for one, step, drift in zip(filters, steps, drifts, strict=True):
        one.x, one.F, one.Q, one.H, one.R = np.zeros(2), step, drift, sensor, noise
    oracle = IMMEstimator(filters, probabilities.copy(), switching.T)
    means, covariances = np.zeros((2, 2)), np.array([np.eye(2)] * 2)

    for z in [0.1, -0.1, 0.0, 0.3, 0.7, 1.2, 1.5]:
        kalman.mix(means, covariances, probabilities, switching)
        log_likelihoods = []
        for mean, covariance, step, drift in zip(means, covariances, steps, drifts, strict=True):
            kalman.predict(mean, covariance, step, drift)
            log_likelihoods.append(kalman.update(mean, covariance, z - mean[:1], sensor, noise))
        kalman.reweigh(probabilities, np.array(log_likelihoods))
        oracle.predict()
        oracle.update(np.array([z]))

    mean, covariance = np.zeros(2), np.zeros((2, 2))
    kalman.blend(means, covariances, probabilities, mean, covariance)
    np.testing.assert_allclose(probabilities, oracle.mu)
    np.testing.assert_allclose(mean, oracle.x)
    np.testing.assert_allclose(covariance, oracle.P)
