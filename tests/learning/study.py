"""Made-up answers with a known cause: a long look at a road user that stands out among few."""

import numpy as np

from gaze_fusion_ros.awareness.features import NAMES

DWELL = next(i for i, name in enumerate(NAMES) if name.startswith("hv_") and "dwell" in name)


def study(scenes=60, seed=0):
    """Return features, scenes, answers, and the true probability of each answer."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(3, 14, scenes)
    scene = np.repeat(np.arange(scenes), sizes)
    features = rng.uniform(0, 10, (len(scene), len(NAMES)))
    features[:, -1] = 3.0
    dwell = features[:, DWELL]
    ranks = 1 + ((dwell > dwell[:, None]) & (scene == scene[:, None])).sum(axis=1)
    truth = 1 / (1 + np.exp(-(0.5 * (dwell - 7) - np.tanh(ranks - 7))))
    answers = (rng.random(len(scene)) < truth).astype(float)
    answers[rng.random(len(scene)) < 0.3] = np.nan
    return features, scene, answers, truth
