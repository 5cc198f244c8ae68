"""The watchdog: from what has arrived and what has been done, to one report for each part."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.formats.bags.survey import skip_sentence
from gaze_fusion_ros.formats.ros.inputs import CAMERA, LIST_ROLES, ROLES, Role
from gaze_fusion_ros.fusion.list_check import LIST_FAULTS
from gaze_fusion_ros.live.status import INTERNAL_ERROR, RecordingStatus, Report, WorkerStatus
from gaze_fusion_ros.live.subscriptions import InputTopic, TopicChoice
from gaze_fusion_ros.results import Status
from gaze_fusion_ros.vision.camera_check import CAMERA_FAULTS

_SILENT_S = 1.5  # The slowest receivers give one fix a second.
_RECENT_NS = 2_000_000_000  # A skipped message or a jump is reported for this long.
# So many jumps within so few frames leave no time for a track. One stray stamp makes two jumps.
_RESTLESS_JUMPS, _RESTLESS_FRAMES = 3, 20
_JUMPED = "The camera's stamps have jumped, so tracking has begun afresh."
_RESTLESS = (
    "The camera's stamps keep jumping, so nothing can be tracked. Check its clock, and that its "
    "topic has only one publisher."
)
# Monitors keep the last report of each name, which would be the error of the first moments.
_NO_CAMERA = Report(CAMERA.name, "OK", "not used: the object lists give the results")
_WITHOUT = {"gaze": "awareness is unknown", "ego": "velocities are relative"}


class _Jump(NamedTuple):
    at_ns: int
    frame: int


class Health:
    """ERROR means that the driver or a planner is not being served, and WARN only less well."""

    def __init__(self, settings: Settings, choice: TopicChoice) -> None:
        self._settings, self._choice = settings, choice
        self._skipped: Mapping[str, int] = {}
        self._skipped_ns: dict[str, int] = {}
        self._resets = 0
        self._jumps: deque[_Jump] = deque(maxlen=_RESTLESS_JUMPS)

    def check(self, status: WorkerStatus, now_ns: int) -> list[Report]:
        """Return the reports at this time on the steady clock."""
        choice = self._choice
        return [
            *(self._input(source, status, now_ns) for source in choice.by_role.values()),
            *(
                Report(role, self._level_of_loss(ROLES[role]), problem)
                for role, problem in choice.problems.items()
                if role not in choice.by_role
            ),
            *([] if CAMERA.name in {*choice.by_role, *choice.problems} else [_NO_CAMERA]),
            _detector(status),
            self._results(status, now_ns),
            *self._optional_parts(status),
        ]

    def _level_of_loss(self, role: Role) -> Literal["WARN", "ERROR"]:
        """Without a main camera, the results rest on the first list."""
        leaders = (name for name in (CAMERA.name, *LIST_ROLES) if name in self._choice.by_role)
        leader = next(leaders, role.name if role.name in LIST_ROLES else None)
        return "ERROR" if role.is_required or role.name == leader else "WARN"

    def _input(self, source: InputTopic, status: WorkerStatus, now_ns: int) -> Report:
        role, name, age_s = source.role, source.topic.name, source.age_s(now_ns)
        losses, rival = status.losses[role.name], self._choice.problems.get(role.name, "")
        values = {
            "topic": name,
            "rate_hz": round(source.rate_hz(now_ns), 1),
            "age_s": round(age_s, 3),
            "received": source.received,
            "dropped": losses.dropped,
            "too_large": losses.too_large,
            "too_fast": losses.too_fast,
        }
        level = "WARN" if role.describes_rig else self._level_of_loss(role)
        limit_s = self._settings.live.timeout_s if level == "ERROR" else _SILENT_S
        if age_s > limit_s and not (role.describes_rig and source.received):
            silence = f"{name} is silent. {source.why_silent()} {rival}".strip()
            return Report(role.name, level, silence, values)
        if status.result and (fault := _fault_of(role, name, status.result.status)):
            return Report(role.name, level, f"{fault} {rival}".strip(), values)
        if rival:
            return Report(role.name, "WARN", f"{rival} {name} stays in use.", values)
        # What is sent only once stays missing.
        is_lasting = role.describes_rig and losses.too_large
        if losses.refusal and (is_lasting or now_ns - losses.refused_ns < _RECENT_NS):
            return Report(role.name, "WARN", losses.refusal, values)
        return Report(role.name, "OK", f"listening to {name}", values)

    def _results(self, status: WorkerStatus, now_ns: int) -> Report:
        jumps, causes = self._recent_jumps(status, now_ns), self._recent_skips(status, now_ns)
        skips = [skip_sentence(cause, status.skip_examples.get(cause)) for cause in causes]
        values = {
            "mode": status.mode,
            "frames": status.frames,
            "resets": status.resets,
            "assumed_at_base": ", ".join(sorted(status.unplaced_frames)),
            **{
                f"{stage} {name}": getattr(latency, name)
                for stage, latency in status.latencies.items()
                for name in ("p50_ms", "p99_ms")
            },
            **{f"skipped: {cause}": count for cause, count in status.skipped.items()},
        }
        result = status.result
        if not result or (now_ns - result.sent_ns) / 1e9 > self._settings.live.timeout_s:
            message = " ".join(["No warnings are being published.", *skips])
            return Report("results", "ERROR", message, values)
        if len(jumps) == _RESTLESS_JUMPS and jumps[-1].frame - jumps[0].frame < _RESTLESS_FRAMES:
            return Report("results", "ERROR", _RESTLESS, values)
        if INTERNAL_ERROR in causes:
            message = " ".join([*skips, "Please report the traceback in the node's log."])
            return Report("results", "ERROR", message, values)
        limits = [
            f"{name.capitalize()} is {state}, so {effect}."
            for name, effect in _WITHOUT.items()
            if (state := getattr(result.status, name)) != "ok"
        ]
        message = " ".join([*limits, *result.input_faults, *skips, *([_JUMPED] if jumps else [])])
        camera, states = result.status.camera, dict(result.status.sources)
        lists = " and ".join(role for role in LIST_ROLES if states.get(role) == "ok")
        if camera != "ok" and not lists:
            blind = f"The camera is {camera}, so no warning does not mean a clear road."
            return Report("results", "ERROR", f"{blind} {message}".strip(), values)
        if camera != "ok" and CAMERA.name in self._choice.by_role:
            message = f"The camera is {camera}, so the results rest on {lists}. {message}".strip()
        return Report("results", "WARN" if message else "OK", message or "publishing", values)

    def _recent_jumps(self, status: WorkerStatus, now_ns: int) -> list[_Jump]:
        self._jumps.extend([_Jump(now_ns, status.frames)] * (status.resets - self._resets))
        self._resets = status.resets
        return [jump for jump in self._jumps if now_ns - jump.at_ns < _RECENT_NS]

    def _recent_skips(self, status: WorkerStatus, now_ns: int) -> list[str]:
        skipped = status.skipped
        self._skipped_ns |= {c: now_ns for c, n in skipped.items() if n != self._skipped.get(c)}
        self._skipped = skipped
        return [cause for cause, at_ns in self._skipped_ns.items() if now_ns - at_ns < _RECENT_NS]

    def _optional_parts(self, status: WorkerStatus) -> Iterator[Report]:
        if status.extrinsics_advice is not None:
            advice = " ".join(status.extrinsics_advice)
            yield Report("mounting", "WARN" if advice else "OK", advice or "the drive agrees")
        if status.glasses_advice is not None:
            advice, calibration = " ".join(status.glasses_advice), status.gaze_calibration
            state = f"calibrated for {calibration}" if calibration else "the vendor's gaze"
            yield Report("glasses", "WARN" if advice else "OK", advice or state)
        if generator := self._settings.predicted_attention.model:
            fault = status.prediction_fault
            state = f"No attention is predicted. {fault}" if fault else f"from {generator}"
            yield Report("predicted_attention", "ERROR" if fault else "OK", state)
        if status.serves_autoware:
            fault = status.autoware_fault if status.result else "There is no result yet."
            yield Report("autoware", "ERROR" if fault else "OK", fault or "localised")
        if status.recording:
            yield _recording(status.recording)


def _fault_of(role: Role, topic: str, status: Status) -> str | None:
    """Say what the core has found wrong with a camera or a list whose messages do come."""
    state = status.camera if role is CAMERA else dict(status.sources).get(role.name, "ok")
    if state == "ok":
        return None
    if role.informs == "camera" and state in CAMERA_FAULTS:
        words, remedy = CAMERA_FAULTS[state]
        name = "The road camera" if role is CAMERA else topic
        return f"{name} is {words}, so road users may be missed. {remedy}"
    if state in ("absent", "lost"):
        return f"Nothing that comes on {topic} is used. The detector and the results say why."
    return f"{topic} {LIST_FAULTS[state]}"


def _detector(status: WorkerStatus) -> Report:
    if status.detector_fault:
        return Report("detector", "ERROR", f"Images are left out, as {status.detector_fault}")
    if status.activity:
        return Report("detector", "WARN", status.activity)
    if not (info := status.detector):
        return Report("detector", "OK", "not needed: no input holds images")
    names = ("backend", "device", "precision", "model", "model_sha256")
    return Report("detector", "OK", str(info), {name: getattr(info, name) for name in names})


def _recording(recording: RecordingStatus) -> Report:
    values = {"file": recording.path, "images_left_out": recording.images_left_out}
    if recording.failure:
        remedy = "Make room or choose another recording.folder, and restart the node."
        message = f"Recording has stopped: {recording.failure}. {remedy}"
        return Report("recording", "ERROR", message, values)
    if recording.is_nearly_full:
        message = "The disk is nearly full, so images are left out. Make room on it."
        return Report("recording", "WARN", message, values)
    if recording.images_left_out:
        message = "The disk could not take every image. The drive can still be replayed."
        return Report("recording", "WARN", message, values)
    return Report("recording", "OK", f"writing {recording.path}", values)
