"""How far ahead of the camera's road users a list has its own, as a wrong origin puts them.

One road user cannot show a few metres, since a camera's range is off by a share. Several can, near
and far and to the sides. Generalised least squares fits the list's offset and the camera's scale.

The list stays in use: the camera's place may as well be the wrong one, a few metres move a warning
by tenths of a second, and without the list nothing would warn of what the camera misses.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gaze_fusion_ros.fusion.estimates import Estimates
from gaze_fusion_ros.fusion.filter import VELOCITY
from gaze_fusion_ros.fusion.merging import position_spreads
from gaze_fusion_ros.support.arrays import Floats

# A lidar that hits only a car's rear puts its centre up to about this much too near.
_TOLERATED_M, _SIGMAS = 2.0, 3.0
_FEWEST_ROAD_USERS, _KEPT_ROAD_USERS = 4, 20
_LOOK_EVERY_S = 0.25
# Of the offset, which could be anything, and of the share by which all the camera's ranges are off.
_PRIOR_INFORMATION = np.diag(np.array([30.0, 0.08]) ** -2)


class _Looks(NamedTuple):
    """The normal equations of one road user, summed over the looks at it."""

    looks: int
    information: Floats
    weighted_errors: Floats


class ListOffset:
    """Each road user is one sample, as the camera's error lasts while it is seen."""

    def __init__(self) -> None:
        self.advice = ""
        """A cause and a remedy while there is an offset, with its size when it was found."""
        self._road_users: dict[int, _Looks] = {}
        self._waited_s = 0.0

    def update(self, listed: Estimates, pictured: Estimates, camera_m: Floats, dt_s: float) -> None:
        """Take parallel rows."""
        self._waited_s += dt_s
        if self._waited_s < _LOOK_EVERY_S:
            return
        self._waited_s = 0.0
        jacobians = np.zeros((len(listed.ids), 2, 2))
        jacobians[:, 0, 0], jacobians[:, :, 1] = 1, pictured.states[:, :VELOCITY] - camera_m[:2]
        weighted = jacobians.swapaxes(1, 2) @ np.linalg.inv(position_spreads(listed, pictured))
        errors_m = (listed.states - pictured.states)[:, :VELOCITY, None]
        rows = zip(pictured.ids.tolist(), weighted @ jacobians, weighted @ errors_m, strict=True)
        for track_id, information, errors in rows:
            old = self._road_users.pop(track_id, _Looks(0, 0 * information, 0 * errors))
            sums = old.information + information, old.weighted_errors + errors
            self._road_users[track_id] = _Looks(old.looks + 1, *sums)
        self._road_users = dict(list(self._road_users.items())[-_KEPT_ROAD_USERS:])
        if len(self._road_users) >= _FEWEST_ROAD_USERS:
            self._judge()

    def _judge(self) -> None:
        samples = self._road_users.values()
        information = sum((each.information / each.looks for each in samples), _PRIOR_INFORMATION)
        errors = sum((each.weighted_errors / each.looks for each in samples), np.zeros((2, 1)))
        covariance = np.linalg.inv(information)
        offset_m, sigma_m = (covariance @ errors)[0, 0], covariance[0, 0] ** 0.5
        limit_m = _TOLERATED_M / 2 if self.advice else max(_TOLERATED_M, _SIGMAS * sigma_m)
        self.advice = (self.advice or _advice(offset_m)) if abs(offset_m) > limit_m else ""


def _advice(offset_m: float) -> str:
    return (
        f"The objects input puts road users about {abs(offset_m):.0f} m further "
        f"{'ahead' if offset_m > 0 else 'back'} than the camera does. Check its transform, its "
        "stamps and camera.forward_m."
    )
