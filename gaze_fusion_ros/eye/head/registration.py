"""Follows the head through the scene camera's images.

Optical flow from each scene image to the next adds up to a *chain* of rotations, whose axes drift.
A *key* (keyframe) matches a scene image with the road image of the same moment, and so ties the
chain to the vehicle. Only the outside is in both images, so the cabin has no say in a keyframe.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import deque
from dataclasses import dataclass

import numpy as np

from gaze_fusion_ros.eye.head.matching import Picture, flow, refine, search
from gaze_fusion_ros.geometry.camera import Intrinsics
from gaze_fusion_ros.geometry.rotations import angle_between, partway
from gaze_fusion_ros.geometry.stamped import stamp_of
from gaze_fusion_ros.samples import Frame, SceneView
from gaze_fusion_ros.support.arrays import Floats, Image

_MS = 1_000_000
# A search costs several keys, so a head that stays lost is looked for less often.
_KEY_EVERY_NS, _SEARCH_EVERY_NS = 90 * _MS, 290 * _MS
# The two images of a key: at best this close in time, and at worst that close.
_SIMULTANEOUS_NS, _FARTHEST_APART_NS = 35 * _MS, 70 * _MS
# Flow bridges no longer gap between scene images, and a key's drift is carried on no further.
_GAP_NS = 250 * _MS
REACH_NS = 50 * _MS
"""A head's turn is carried on for this long after the last scene image."""
# How a chain's error grows after its key: with time, and with the angle that the head has turned.
_DRIFT_RPS, _DRIFT_SHARE = math.radians(2.5), 0.03
_SURE_RAD = math.radians(0.75)
# How fast a brisk head turn gathers speed. It is assumed until three scene images measure it.
_BRISK_RPS2 = math.radians(400)
_KEPT_SCENES, _KEPT_ROADS = 24, 6


@dataclass(frozen=True, slots=True, eq=False)
class HeadPose:
    """The rotation from the scene camera's optical axes to the vehicle's."""

    base_from_scene: Floats
    sigma_rad: float

    @property
    def is_sure(self) -> bool:
        """Whether it is good enough to tell one road user from the next."""
        return self.sigma_rad <= _SURE_RAD


@dataclass(frozen=True, slots=True, eq=False)
class _Scene:
    stamp_ns: int
    image: Image
    intrinsics: Intrinsics
    picture: Picture
    chain: int
    chain_from_scene: Floats


@dataclass(frozen=True, slots=True, eq=False)
class _Keyframe:
    stamp_ns: int
    scene: _Scene
    base_from_chain: Floats
    sigma_rad: float
    outside: Floats
    """The directions, in the vehicle's axes, of the corners that both cameras saw."""


class HeadRegistration:
    """Give it each scene image and each road frame as they arrive, and ask for poses."""

    def __init__(self) -> None:
        self._scenes: deque[_Scene] = deque(maxlen=_KEPT_SCENES)
        self._roads: deque[Frame] = deque(maxlen=_KEPT_ROADS)
        self._keys: deque[_Keyframe] = deque(maxlen=2)
        self._frame_ns = self._tried_ns = self._searched_ns = -_SEARCH_EVERY_NS

    def add_scene(self, stamp_ns: int, image: Image, intrinsics: Intrinsics) -> None:
        """Take a scene image that is later than the last one."""
        picture, chain, rotation = Picture(image, intrinsics), stamp_ns, np.eye(3)
        last = self._scenes[-1] if self._scenes else None
        if last and last.intrinsics is intrinsics and stamp_ns - last.stamp_ns <= _GAP_NS:
            step = flow(last.picture, picture, self._last_step(), self._outside(last))
            if step is not None:
                chain, rotation = last.chain, last.chain_from_scene @ step
        self._scenes.append(_Scene(stamp_ns, image, intrinsics, picture, chain, rotation))

    def add_road(self, frame: Frame) -> None:
        """Take a road frame. From now on, scene images up to its stamp are used."""
        self._frame_ns = frame.stamp_ns
        if frame.image is not None:
            self._roads.append(frame)
        if frame.stamp_ns - self._tried_ns >= _KEY_EVERY_NS and (pair := self._pair()):
            self._tried_ns = frame.stamp_ns
            if key := self._match(*pair):
                self._keys.append(key)
            while self._roads and self._roads[0].stamp_ns <= pair[0].stamp_ns:
                self._roads.popleft()

    @property
    def latest_ns(self) -> int | None:
        """The stamp of the last scene image that may be used."""
        return usable[-1].stamp_ns if (usable := self._usable()) else None

    def pose(self, stamp_ns: int) -> HeadPose | None:
        """Return the head's pose at a recent time, or None if it is unknown."""
        scenes = self._usable()
        index = bisect_right(scenes, stamp_ns, key=stamp_of)
        if not index or (index == len(scenes) and stamp_ns - scenes[-1].stamp_ns > REACH_NS):
            return None
        scene, other = scenes[index - 1], scenes[index if index < len(scenes) else index - 2]
        if stamp_ns == scene.stamp_ns:
            return self._in_base(stamp_ns, scene.chain, scene.chain_from_scene)
        if other is scene or other.chain != scene.chain:
            return None
        pose = self._in_base(stamp_ns, scene.chain, _steady_turn(scene, other, stamp_ns))
        if pose is None:
            return None
        # The remainder of linear interpolation. It matters where the scene images are few.
        around = [each for each in scenes[: index + 1] if each.chain == scene.chain][-3:]
        spans_s2 = abs((stamp_ns - scene.stamp_ns) * (stamp_ns - other.stamp_ns)) / 1e18
        swerve_rad = _acceleration_rps2(around) * spans_s2 / 2
        return HeadPose(pose.base_from_scene, math.hypot(pose.sigma_rad, swerve_rad))

    def view(self) -> SceneView | None:
        """Return the last usable scene image, if it is recent and surely placed."""
        scene = usable[-1] if (usable := self._usable()) else None
        if not scene or self._frame_ns - scene.stamp_ns > _GAP_NS:
            return None
        pose = self.pose(scene.stamp_ns)
        if not (pose and pose.is_sure):
            return None
        return SceneView(scene.image, scene.intrinsics, pose.base_from_scene)

    def _usable(self) -> list[_Scene]:
        return [scene for scene in self._scenes if scene.stamp_ns <= self._frame_ns]

    def _in_base(self, stamp_ns: int, chain: int, chain_from_scene: Floats) -> HeadPose | None:
        keys = [key for key in self._keys if key.scene.chain == chain]
        if not keys:
            return None
        first, last = keys[0], keys[-1]
        key = min(keys, key=lambda key: abs(key.stamp_ns - stamp_ns))
        base_from_chain = key.base_from_chain
        if 0 < (span_ns := last.stamp_ns - first.stamp_ns) <= _GAP_NS:
            # The chain drifts steadily, as the vehicle turns and the roadside streams past.
            share = min(max((stamp_ns - first.stamp_ns) / span_ns, 0), 2)
            base_from_chain = partway(first.base_from_chain, last.base_from_chain, share)
        drift_rad = _DRIFT_RPS * abs(stamp_ns - key.stamp_ns) / 1e9
        turned_rad = angle_between(key.scene.chain_from_scene, chain_from_scene)
        sigma_rad = math.hypot(key.sigma_rad, drift_rad, _DRIFT_SHARE * turned_rad)
        return HeadPose(base_from_chain @ chain_from_scene, sigma_rad)

    def _last_step(self) -> Floats:
        if len(self._scenes) < 2 or self._scenes[-2].chain != self._scenes[-1].chain:
            return np.eye(3)
        return self._scenes[-2].chain_from_scene.T @ self._scenes[-1].chain_from_scene

    def _outside(self, scene: _Scene) -> Floats:
        """Return directions in a scene image that have lately shown the outside."""
        key = self._keys[-1] if self._keys else None
        if not key or key.scene.chain != scene.chain or scene.stamp_ns - key.stamp_ns > _GAP_NS:
            return np.empty((0, 3))
        return key.outside @ key.base_from_chain @ scene.chain_from_scene

    def _pair(self) -> tuple[Frame, _Scene] | None:
        """Return the latest road and scene image of about the same moment."""

        def apart_ns(pair: tuple[Frame, _Scene]) -> int:
            return abs(pair[0].stamp_ns - pair[1].stamp_ns)

        scenes = self._usable()
        pairs = [
            min(((road, scene) for scene in scenes), key=apart_ns)
            for road in reversed(self._roads)
            if scenes
        ]
        best = min(pairs, key=lambda pair: max(apart_ns(pair), _SIMULTANEOUS_NS), default=None)
        return best if best and apart_ns(best) <= _FARTHEST_APART_NS else None

    def _match(self, frame: Frame, scene: _Scene) -> _Keyframe | None:
        assert frame.image is not None
        base_from_road = frame.camera.base_from_camera.rotation
        road, found = Picture(frame.image, frame.camera.lens), None
        if pose := self._in_base(scene.stamp_ns, scene.chain, scene.chain_from_scene):
            found = refine(road, scene.picture, base_from_road.T @ pose.base_from_scene)
        is_just_lost = self._keys and self._frame_ns - self._keys[-1].stamp_ns < _SEARCH_EVERY_NS
        if not found and (is_just_lost or self._frame_ns - self._searched_ns >= _SEARCH_EVERY_NS):
            self._searched_ns = self._frame_ns
            guess = search(road, scene.picture)
            found = None if guess is None else refine(road, scene.picture, guess)
        if not found or found[0].sigma_rad > _SURE_RAD:
            return None
        agreed, rays = found
        base_from_chain = base_from_road @ agreed.rotation @ scene.chain_from_scene.T
        return _Keyframe(
            scene.stamp_ns, scene, base_from_chain, agreed.sigma_rad, rays @ base_from_road.T
        )


def _steady_turn(one: _Scene, other: _Scene, stamp_ns: int) -> Floats:
    """Return `chain_from_scene` for a head that turns evenly through two scenes."""
    share = (stamp_ns - one.stamp_ns) / (other.stamp_ns - one.stamp_ns)
    return partway(one.chain_from_scene, other.chain_from_scene, share)


def _acceleration_rps2(scenes: list[_Scene]) -> float:
    if len(scenes) < 3:
        return _BRISK_RPS2
    first, middle, last = scenes
    bulge_rad = angle_between(_steady_turn(first, last, middle.stamp_ns), middle.chain_from_scene)
    return 2e18 * bulge_rad / (middle.stamp_ns - first.stamp_ns) / (last.stamp_ns - middle.stamp_ns)
