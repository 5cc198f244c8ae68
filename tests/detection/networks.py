"""Darknet networks with random weights."""

import math

import numpy as np

from gaze_fusion_ros.detection.darknet.cfg import read_network
from gaze_fusion_ros.detection.darknet.layers import BOX_FIELDS, Shortcut

# Every kind of layer of YOLOv4, tiny and Yolo-Fastest, in a network small enough for quick tests.
SMALL_CFG = """
[net]
width=160
height=160
channels=3
"""
_CONVOLUTION = "[convolutional]\nfilters={}\nsize={}\nstride={}\npad=1\nactivation={}\n"
_HEAD = (
    _CONVOLUTION.format(255, 1, 1, "linear")
    + "[yolo]\nmask={}\nanchors=8,12, 14,20, 22,18, 30,40, 50,36, 70,80\nclasses=80\nnum=6\n"
    "scale_x_y={}\n"
)


def _normalised(filters, size, stride=1, activation="leaky"):
    return _CONVOLUTION.format(filters, size, stride, activation) + "batch_normalize=1\n"


SMALL_CFG += "".join(
    [
        _normalised(16, 3, 2, "mish"),
        _normalised(32, 3, 2, "mish"),
        "[route]\nlayers=-1\ngroups=2\ngroup_id=1\n",
        _normalised(16, 3) + "groups=16\n",
        "[dropout]\nprobability=.2\n",
        "[shortcut]\nfrom=-3\nactivation=linear\n",
        "[maxpool]\nsize=2\nstride=2\n",
        _normalised(32, 3),
        _normalised(32, 3, 2),
        "[maxpool]\nsize=5\nstride=1\n",
        "[route]\nlayers=-2\n",
        "[maxpool]\nsize=9\nstride=1\n",
        "[route]\nlayers=-1,-3,-4\n",
        _normalised(32, 1),
        _HEAD.format("3,4,5", 1.05),
        "[route]\nlayers=-3\n",
        "[upsample]\nstride=2\n",
        "[route]\nlayers=-1,7\n",
        _normalised(32, 3),
        _HEAD.format("0,1,2", 1.2),
    ]
)


def write_small_model(folder, seed=0):
    """Write the small network with random weights, and return the weights' path."""
    cfg = folder / "small.cfg"
    cfg.write_text(SMALL_CFG)
    return write_random_weights(cfg, seed)


def write_random_weights(cfg, seed=0):
    """Write weights beside `cfg` under which the signal neither dies out nor overflows."""
    network, random = read_network(cfg), np.random.default_rng(seed)
    parts = [np.array([0, 2, 5, 0, 0], "<i4").tobytes()]
    for index, layer in network.convolutions.items():
        filters, fan_in = layer.kernel_shape[0], math.prod(layer.kernel_shape[1:])
        kernels = random.standard_normal(layer.kernel_shape, "f4") * math.sqrt(2 / fan_in)
        biases = random.normal(0, 0.1, filters)
        if index + 1 in network.heads:
            kernels *= 0.5
            head = network.heads[index + 1]
            biases[4 :: BOX_FIELDS + head.classes] -= 2  # Most cells hold nothing.
        vectors = [biases]
        if layer.normalised:
            is_residual = any(
                isinstance(later, Shortcut) for later in network.layers[index + 1 : index + 2]
            )
            scales = random.uniform(0.8, 1.2, filters) * (0.25 if is_residual else 1)
            vectors += [scales, random.normal(0, 0.1, filters), random.uniform(0.8, 1.2, filters)]
        parts += [np.asarray(values, "<f4").tobytes() for values in (*vectors, kernels)]
    weights = cfg.with_suffix(".weights")
    weights.write_bytes(b"".join(parts))
    return weights
