"""From an image to the road users in it."""

from __future__ import annotations

import math
import threading
from dataclasses import dataclass, replace

import cv2
import numpy as np

from gaze_fusion_ros.config import CAMERAS, DetectorSettings
from gaze_fusion_ros.detection.agreement import check_against_reference
from gaze_fusion_ros.detection.aim import Focus
from gaze_fusion_ros.detection.attention.features import FeatureSource
from gaze_fusion_ros.detection.backends import Backend, Job
from gaze_fusion_ros.detection.backends.choice import choose_precision, choose_runtime, passed_over
from gaze_fusion_ros.detection.classes import Kind, without_machines
from gaze_fusion_ros.detection.lookup import AnyModel, load_any_model
from gaze_fusion_ros.detection.onnx.exported_model import ExportedModel
from gaze_fusion_ros.detection.plan import Plan, Size, content_size, corners, input_size_for
from gaze_fusion_ros.detection.suppression import suppress
from gaze_fusion_ros.detection.views import Band, band_height, scaled, view_sizes
from gaze_fusion_ros.detection.workers import usable_cores
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.geometry.boxes import turned_boxes, turned_size
from gaze_fusion_ros.geometry.camera import shrink_within
from gaze_fusion_ros.samples import Detections
from gaze_fusion_ros.support.arrays import Floats, Image
from gaze_fusion_ros.support.feedback import Note, silent

_SOFTMAX_POWER = 20
"""DETR's scores crowd towards 1. This takes its usual threshold of 0.9 to about YOLO's 0.1."""
_MAX_WORKERS = 8
"""Beyond this, replay waits for the tracker, not for the detector."""
_MOST_BACKENDS = 2 * len(CAMERAS)
"""Both views of each camera stay loaded."""
_CPU_SEARCH_RATE_HZ = 10.0
"""The optical flow carries the tracks from one search to the next."""
_LEAST_DECODED = 0.75
"""Of the band's width. It lets a 1080p JPEG be decoded at half its size, in half the time."""
_SURE_SCORE = 0.3
"""Of a candidate that has a say in where the horizon is."""
_ROTATIONS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}


@dataclass(frozen=True, slots=True)
class DetectorInfo:
    """What really runs."""

    model: str
    model_sha256: str
    backend: str
    device: str
    precision: str
    input_size: Size
    close_up_size: Size | None = None
    """The band's."""

    def __str__(self) -> str:
        sizes = " + ".join(size.text for size in (self.input_size, self.close_up_size) if size)
        where = f"{self.backend} on the {self.device.upper()}"
        return f"{self.model} at {sizes}, {where}, {self.precision}"


def workers_for_throughput() -> int:
    """Return how many images to work on at once when they all lie ready, as in a bag."""
    return min(usable_cores(), _MAX_WORKERS)


class Detector:
    """Finds road users and traffic lights. Up to `workers` threads may use it at once.

    The network is loaded for each image size on first use, or ahead of it by `prepare`.
    `report` is told what runs, and of any step that may take minutes. Without `one_camera`,
    images are scaled on the CPU, so that not every size needs an engine of its own.
    `with_features` makes the whole image's view give the attention generator's input too.
    """

    def __init__(
        self,
        settings: DetectorSettings,
        workers: int = 1,
        report: Note = silent,
        *,
        one_camera: bool = True,
        with_features: bool = False,
    ) -> None:
        self.workers = workers
        self._settings, self._report = settings, report
        default_model = choose_runtime(settings).default_model
        self._model = load_any_model(settings.model or default_model)
        self.runtime = choose_runtime(settings, self._model)
        # On a CPU, OpenCV scales more quickly than the network would, as it scales bytes.
        self._backend_scales = one_camera and self.runtime.device == "gpu"
        for note in passed_over(self.runtime, settings, self._model):
            report(note)
        _check_side(settings.input_side_px, self._model)
        self._has_focus = settings.focus and (
            not isinstance(self._model, ExportedModel) or self._model.suits_focus
        )
        self._precision, self._table = choose_precision(settings, self.runtime, self._model)
        self.feature_source = (
            FeatureSource.of(self._model, settings, self._precision) if with_features else None
        )
        self._lock = threading.Lock()
        self._backends: dict[tuple[Size, Size, int | None], Backend] = {}

    @property
    def model(self) -> AnyModel:
        """The model that the settings name, or the back end's default."""
        return self._model

    @property
    def search_rate_hz(self) -> float:
        """How many of a camera's images to search in a second, at most."""
        usual_hz = math.inf if self.runtime.device == "gpu" else _CPU_SEARCH_RATE_HZ
        return self._settings.search_rate_hz or usual_hz

    def plan(self, image_size: Size) -> Plan:
        """Return what is run to see an image of this size in a single view."""
        input_size = input_size_for(self._model, image_size, self._settings.input_side_px)
        scaled_size = content_size(self._model, image_size, input_size)
        given_size = image_size if self._backend_scales else scaled_size
        layer = self.feature_source.layer if self.feature_source else None
        return Plan(self._model, given_size, input_size, self._precision, self._table, layer)

    def plans(self, image_size: Size) -> list[Plan]:
        """Return what is run for a camera: the coarse view and the band, or else a single view."""
        plain, side_px = self.plan(image_size), self._settings.input_side_px
        if not (sizes := self._has_focus and view_sizes(self._model, image_size, side_px)):
            return [plain]
        coarse, band = sizes
        return [
            replace(plain, image_size=coarse, input_size=coarse),
            replace(plain, image_size=band, input_size=band, feature_layer=None),
        ]

    def prepare(self, image_size: Size) -> DetectorInfo:
        """Load the network for a camera of this size, so that the first image need not wait."""
        plans = self.plans(image_size)
        for plan in plans:
            self.backend(plan)
        return self._info(*plans)

    def backend(self, plan: Plan) -> Backend:
        """Return the network loaded for a plan. One that is loaded waits for no other's loading."""
        key = plan.image_size, plan.input_size, plan.feature_layer
        if backend := self._backends.get(key):
            return backend
        with self._lock:
            if key not in self._backends:
                if len(self._backends) == _MOST_BACKENDS:
                    del self._backends[next(iter(self._backends))]
                self._backends[key] = self._load(*key)
            return self._backends[key]

    def allowed_shrink(self, image_size: Size) -> int:
        """Return by how much an upright image may be shrunk as it is decoded."""
        whole, *bands = (plan.image_size for plan in self.plans(image_size))
        width = max([whole.width, *(_LEAST_DECODED * band.width for band in bands)])
        return shrink_within(min(image_size.width / width, image_size.height / whole.height))

    def detect(
        self, image: Image, full_size: Size | None = None, focus: Focus | None = None
    ) -> Detections:
        """Return the road users and traffic lights in a BGR image.

        If it has been shrunk, boxes are for its `full_size`. Without a focus, it is taken to be
        upright, with the horizon near its middle.
        """
        return without_machines(self.search(image, full_size, focus)[0])

    def detect_in_one_view(self, image: Image) -> Detections:
        """Return what `plan` alone finds, which is the view that explanations are made in."""
        size, kinds = Size(image.shape[1], image.shape[0]), list(self._model.kinds.values())
        plan = self.plan(size)
        candidates, _ = self._run(plan, scaled(image, plan.image_size))
        return without_machines(suppress(candidates, kinds, size, self._settings.min_score))

    def search(
        self, image: Image, full_size: Size | None = None, focus: Focus | None = None
    ) -> tuple[Detections, Floats | None]:
        """Return the same with two-wheelers that show no rider, and `Frame.features` if asked."""
        if image.ndim != 3 or image.shape[2] != 3 or image.dtype != np.uint8 or not image.size:
            raise GazeFusionError(
                f"an image is rows x columns x 3 of uint8, not {image.shape} of {image.dtype}"
            )
        full_size = full_size or Size(image.shape[1], image.shape[0])
        focus = focus or Focus()
        if not (turns := focus.quarter_turns):
            return self._detect_upright(image, full_size, focus)
        # Networks know road users only the right way up.
        upright = np.asarray(cv2.rotate(image, _ROTATIONS[turns]), np.uint8)
        size = Size(*turned_size(full_size, turns))
        found, features = self._detect_upright(upright, size, focus)
        found = replace(found, boxes=turned_boxes(found.boxes, size, -turns))
        return found, None if features is None else np.ascontiguousarray(np.rot90(features, -turns))

    def for_tracking(self, found: Detections) -> Detections:
        """Return them with scores on YOLO's scale, which the tracker's settings assume."""
        model = self._model
        if not (isinstance(model, ExportedModel) and model.is_overconfident):
            return found
        found = replace(found, scores=found.scores**_SOFTMAX_POWER)
        return found[found.scores >= self._settings.min_score]

    def _detect_upright(
        self, image: Image, full_size: Size, focus: Focus
    ) -> tuple[Detections, Floats | None]:
        kinds = list(self._model.kinds.values())
        whole, *bands = self.plans(full_size)
        candidates, features = self._run(whole, scaled(image, whole.image_size))
        for plan in bands:
            scores = candidates[:, 4:] * np.not_equal(kinds, Kind.TRAFFIC_LIGHT)
            sure = corners(candidates[scores.max(axis=1) >= _SURE_SCORE])
            horizon = focus.corrected_horizon(sure, band_height(full_size, plan.input_size))
            band = Band(image, horizon, plan.input_size)
            candidates = np.vstack([candidates, band.restore(self._run(plan, band.picture)[0])])
        return suppress(candidates, kinds, full_size, self._settings.min_score), features

    def _run(self, plan: Plan, picture: Image) -> tuple[Floats, Floats | None]:
        candidates, features = plan.split(self.backend(plan).run(picture))
        # Few reach the minimum even with all their classes together, so this saves time.
        total_scores = candidates[:, 4:] @ np.ones(len(self._model.kinds), np.float32)
        return candidates[total_scores >= self._settings.min_score], features

    def _load(self, image_size: Size, input_size: Size, layer: int | None) -> Backend:
        plan = Plan(self._model, image_size, input_size, self._precision, self._table, layer)
        self._report(f"detector: {self._info(plan)}")
        backend = self.runtime.load(Job(plan, self.runtime.device, self.workers, self._report))
        if self.runtime.device == "gpu" and not (
            agreement := check_against_reference(backend, plan)
        ):
            raise GazeFusionError(
                f"{self._info(plan)} is refused: its boxes disagree with the CPU's ({agreement}). "
                "Set detector.precision to fp32, or choose another --backend."
            )
        return backend

    def _info(self, plan: Plan, band: Plan | None = None) -> DetectorInfo:
        model, runtime = self._model, self.runtime
        return DetectorInfo(
            model.name,
            model.sha256,
            runtime.name,
            runtime.device,
            plan.precision,
            plan.input_size,
            band.input_size if band else None,
        )


def _check_side(side_px: int, model: AnyModel) -> None:
    size = model.interface.input.fixed_size if isinstance(model, ExportedModel) else None
    if size and side_px not in (0, max(size)):
        raise GazeFusionError(
            f"{model.name} takes {size[0]}x{size[1]} only, so detector.input_side_px cannot be "
            f"{side_px}. Leave it at 0, or export the model with another or a dynamic size."
        )
