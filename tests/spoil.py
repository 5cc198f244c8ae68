"""Random damage to samples and messages, and a check of all that a result holds."""

import math
from dataclasses import fields, is_dataclass, replace

import numpy as np

from gaze_fusion_ros.geometry.camera import Camera, Intrinsics

ABSURD = (math.nan, math.inf, -math.inf, 1e308, -1e308, 1e150, 9e11, -9e11, 9e7, 1e-300, 5e-324)
EXTREME = (0.0, -1.0, 1e-9, 1e-3, 0.99, 2.9, 34.0, 89.99, 90.0, 99.0, -149.0, 360.0, 1900.0, 9e4)
JUMPS_NS = (1, 10**6, 4 * 10**8, 19 * 10**8, 29 * 10**8, 10**12, 2 * 10**18, 10**30)


def spoilt(value, rng, share=0.3):
    """Return a copy in which about this share of the numbers, at any depth, is replaced."""
    if isinstance(value, Camera | Intrinsics) and rng.random() < 0.9:
        return value
    if is_dataclass(value):
        parts = {f.name: getattr(value, f.name) for f in fields(value) if f.init}
        return replace(value, **{name: spoilt(x, rng, share) for name, x in parts.items()})
    if isinstance(value, tuple | list):
        return type(value)(spoilt(each, rng, share) for each in value)
    if isinstance(value, np.ndarray) and value.dtype != np.uint8:
        pool = (-1, 0, 2, 6, 7, 2**40) if value.dtype.kind == "i" else ABSURD + EXTREME
        return np.where(rng.random(value.shape) < share / 2, rng.choice(pool, value.shape), value)
    if isinstance(value, float) and rng.random() < share:
        return float(rng.choice(ABSURD + EXTREME))
    return value


def mistimed(stream, rng, share):
    """Yield the samples, of which this share is lost, repeated, late or wrongly stamped."""
    late, stalled_ns = [], None
    for item in stream:
        fault = rng.integers(6) if rng.random() < share else None
        if fault == 0:
            stalled_ns = None if stalled_ns else item.stamp_ns
        elif fault == 1:
            late.append(item)
        elif fault == 2:
            yield from (item, item, *late)
            late = []
        elif fault == 3:
            jump_ns = JUMPS_NS[rng.integers(len(JUMPS_NS))] * int(rng.choice([-1, 1]))
            yield replace(item, stamp_ns=item.stamp_ns + jump_ns)
        elif fault == 4:
            stalled_ns = None
        else:
            yield replace(item, stamp_ns=stalled_ns) if stalled_ns else item


def not_finite(value, path="result"):
    """Return the path of every field that holds NaN or infinity. JSON would show them as null."""
    if is_dataclass(value):
        parts = {f.name: getattr(value, f.name) for f in fields(value)}
    elif isinstance(value, tuple):
        parts = dict(enumerate(value))
    else:
        is_fine = value is None or isinstance(value, str) or np.isfinite(value).all()
        return [] if is_fine else [path]
    return [bad for name, part in parts.items() for bad in not_finite(part, f"{path}.{name}")]
