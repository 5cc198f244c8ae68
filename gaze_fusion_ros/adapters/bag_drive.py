"""A drive that was recorded as a bag."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from functools import partial

import numpy as np

from gaze_fusion_ros.adapters.drive import Drive, ImageUse, Source, files_of
from gaze_fusion_ros.adapters.joining.joined import LEAD_NS, Joined
from gaze_fusion_ros.adapters.joining.road import RoadRecording, bag_footage
from gaze_fusion_ros.config import CAMERAS, Settings
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.bags.bag import Bag
from gaze_fusion_ros.formats.bags.camera import BagCamera
from gaze_fusion_ros.formats.bags.drive_events import SETTINGS_CHANGES, DriveEvents
from gaze_fusion_ros.formats.bags.input_stream import Cut, inputs_of, led_by_the_camera
from gaze_fusion_ros.formats.bags.survey import Survey
from gaze_fusion_ros.formats.calibration_file import read_calibration
from gaze_fusion_ros.formats.drive_files import DriveFiles
from gaze_fusion_ros.formats.outages import Silences
from gaze_fusion_ros.formats.ros.inputs import EYE_ROLES, LIST_ROLES, ROLES, TF
from gaze_fusion_ros.formats.ros.recorded_frames import FRAME_NOTES, RECORDED_IMAGE
from gaze_fusion_ros.formats.ros.rig import Rig
from gaze_fusion_ros.formats.ros.roles import lead_role
from gaze_fusion_ros.formats.ros.topics import PICTURE_TYPES, is_rectified
from gaze_fusion_ros.formats.summary import DriveChange, DriveClock, DriveMarker
from gaze_fusion_ros.samples import Input
from gaze_fusion_ros.support.feedback import Progress, silent

_LASTING_ROLES = {name for name, role in ROLES.items() if role.describes_rig and role is not TF}
_OF_GLASSES, _OF_TRACK = ("gaze", "scene", "pupils", *EYE_ROLES), ("fix", "velocity", "twist")


class BagDrive(Drive):
    """A bag. An eye tracker's recording or a track takes the place of its topics of that kind."""

    times: BagCamera
    """The leading topic and its stamps. Only a drive that is cut or joined has it."""

    def __init__(
        self,
        path: Source,
        settings: Settings,
        images: ImageUse = "none",
        progress: Progress = silent,
    ) -> None:
        files = files_of(path)
        replaced = (*_OF_GLASSES * bool(files.gaze), *_OF_TRACK * bool(files.track))
        topics = settings.topics.model_copy(update=dict.fromkeys(replaced, "none"))
        settings = settings.model_copy(update={"topics": topics}) if replaced else settings
        with ExitStack() as on_failure:
            self.bag = on_failure.enter_context(Bag(files.name))
            survey = Survey(self.bag, settings, from_images=images == "detected")
            if survey.problems:
                causes = " ".join([*survey.problems, *self.bag.losses])
                raise GazeFusionError(f"Cannot replay {files.name}. {causes}")
            self._take_survey(survey, images)
            self._events = DriveEvents(self.bag, self.record, settings, self.topics)
            self._cut_and_join(files, progress)
            on_failure.pop_all()

    def _take_survey(self, survey: Survey, images: ImageUse) -> None:
        self.settings = survey.settings
        self.record = survey.record
        self._rig = survey.rig
        self._base_frame = self.settings.vehicle.base_frame
        self.topics = _in_use(survey.roles.topics, self.settings)
        self.needs_detector = survey.has_images
        cameras = [survey.rig.cameras[role] for role in CAMERAS if role in self.topics]
        self._camera = cameras[0].camera() if cameras else None
        self.camera_frame = survey.rig.camera_frame
        self._left_out = survey.left_out
        leading = ["camera"] if "camera" in self.topics else self.topics.keys() & set(LIST_ROLES)
        self.frames = sum(self.bag.topics[self.topics[role]].messages for role in leading)
        self._silences = Silences()
        self._unlisted: dict[str, str] = {}
        if self.record and self._repeats_the_node:
            held = self.bag.recorded()
            self._unlisted = {role: each[0] for role, each in FRAME_NOTES.items() if each in held}
            # The user's own awareness model may have learnt from the images.
            if images == "shown" or self.settings.awareness.model:
                self._add_recorded_images(self.record.camera_topic)
            # The live node could not look ahead for a late transform, so neither may its replay.
            self._rig = Rig(self.settings, rectified=is_rectified(self.topics.get("camera", "")))
            for role, camera in self._rig.cameras.items():
                camera.add_image_frame(survey.rig.cameras[role].image_frame)
            self._rig.scene.set_topic(self.topics.get("scene", ""))

    def _cut_and_join(self, files: DriveFiles, progress: Progress) -> None:
        self._roles = {**self.topics, **self._unlisted}
        self._cut: Cut | None = None
        if not (files.gaze or files.track or files.start_s or files.end_s):
            return
        camera = self.times = BagCamera(self.bag, self.topics[lead_role(self.topics)])
        clock = DriveClock()
        times_s = np.fromiter(map(clock.time_s, camera.stamps_ns.tolist()), float)
        kept = files.cut(times_s)
        self.span_ns = int(camera.stamps_ns[kept[0]]), int(camera.stamps_ns[kept[-1]])
        if len(kept) < len(times_s):
            self.start_s = round(float(times_s[kept[0]]), 9)
            since = int(times_s.searchsorted(self.start_s - LEAD_NS / 1e9)) - 1
            rig = {topic for role, topic in self._roles.items() if role in _LASTING_ROLES}
            stamps_ns = set(camera.stamps_ns[kept].tolist()) if camera.is_video else None
            within = partial(camera.within, kept, since, {*rig, SETTINGS_CHANGES})
            self.frames, self._cut = len(kept), Cut(within, stamps_ns)
        if files.gaze or files.track:
            if "camera" not in self.topics:
                raise GazeFusionError(
                    "--gaze and --track are aligned to the road camera, and the bag has none. "
                    "Record gaze and ego motion as topics."
                )
            road = RoadRecording(
                self.camera, bag_footage(camera, self.camera.lens, progress), is_dated=True
            )
            self.joined = Joined(files, files.recording(), road, progress)
            self.topics = {**self.topics, **self.joined.topics}

    def __exit__(self, *_: object) -> None:
        self.bag.close()

    def __iter__(self) -> Iterator[Input]:
        self._silences = Silences()
        inputs = inputs_of(
            self.bag, self._roles, self._rig, self._silences, self._cut, self._events
        )
        has_others = not self.topics.keys().isdisjoint((*LIST_ROLES, *CAMERAS[1:]))
        if has_others and "camera" in self.topics and not self._repeats_the_node:
            inputs = led_by_the_camera(inputs)
        return self._with_joined(inputs)

    @property
    def has_images(self) -> bool:
        """See `Drive`."""
        shown = (self.topics.get(role) for role in ("camera", RECORDED_IMAGE))
        return any(name and self.bag.topics[name].type in PICTURE_TYPES for name in shown)

    @property
    def markers(self) -> list[DriveMarker]:
        """See `Drive`."""
        return [*self._events.markers, *super().markers]

    @property
    def changes(self) -> list[DriveChange]:
        """See `Drive`."""
        return self._events.changes

    @property
    def losses(self) -> list[str]:
        """See `Drive`."""
        return [*self.bag.losses, *super().losses]

    @property
    def assumptions(self) -> list[str]:
        """See `Drive`."""
        return [*super().assumptions, *self._left_out] + [
            f"/tf_static does not place {frame}, so it is taken to be at {self._base_frame}, "
            "with the same axes."
            for frame in sorted(self._rig.unplaced_frames)
        ]

    def _add_recorded_images(self, name: str) -> None:
        if (topic := self.bag.topics.get(name)) and topic.type in PICTURE_TYPES:
            self.topics = {**self.topics, RECORDED_IMAGE: name}


def _in_use(topics: Mapping[str, str], settings: Settings) -> Mapping[str, str]:
    """Leave out eye images where the vendor's gaze serves, and pupils that are found anew."""
    calibration = read_calibration(settings.gaze)
    unused: tuple[str, ...] = () if topics.keys().isdisjoint(EYE_ROLES) else ("pupils",)
    if "gaze" in topics and not (calibration and calibration.uses_pupils):
        unused = ("pupils", *EYE_ROLES)
    return {role: topic for role, topic in topics.items() if role not in unused}
