"""The watchdog: from what has arrived and what has been done, to one report for each part."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.formats.bags.survey import skip_sentence
from gaze_fusion_ros.live.inbox import RIG_ROLES, TOO_FAST, TOO_LARGE
from gaze_fusion_ros.live.reports import Report
from gaze_fusion_ros.live.subscriptions import Feed, TopicChoice
from gaze_fusion_ros.live.worker import INTERNAL_ERROR, Worker
from gaze_fusion_ros.vision.camera_check import CAMERA_FAULTS

_SILENT_S = 1.5  # The slowest receivers give one fix a second.
_RECENT_NS = 2_000_000_000  # A skipped message or a jump is reported for this long.
_FIGURES_NS = 1_000_000_000  # Percentiles are too dear to work out at every check.
# So many jumps within so few frames leave no time for a track. One stray stamp makes two jumps.
_RESTLESS_JUMPS, _RESTLESS_FRAMES = 3, 20
_JUMPED = "The camera's stamps have jumped, so tracking has begun afresh."
_RESTLESS = (
    "The camera's stamps keep jumping, so nothing can be tracked. Check its clock, and that its "
    "topic has only one publisher."
)
_WITHOUT = {"gaze": "awareness is unknown", "ego": "velocities are relative"}


class _Jump(NamedTuple):
    at_ns: int
    frame: int


class Health:
    """ERROR means that the driver or a planner is not being served, and WARN only less well."""

    def __init__(self, settings: Settings, feeds: TopicChoice, worker: Worker) -> None:
        self._settings, self._feeds, self._worker = settings, feeds, worker
        self._skipped: dict[str, int] = {}
        self._skipped_ns: dict[str, int] = {}
        self._resets = 0
        self._jumps: deque[_Jump] = deque(maxlen=_RESTLESS_JUMPS)
        self._latencies: dict[str, float] = {}
        self._latencies_ns = 0

    def check(self, now_ns: int) -> list[Report]:
        """Return the reports at this time on the steady clock."""
        feeds = self._feeds
        return [
            *(self._input(feed, now_ns) for feed in feeds.by_role.values()),
            *(
                Report(r, "ERROR", text)
                for r, text in feeds.problems.items()
                if r not in feeds.by_role
            ),
            self._detector(),
            self._results(now_ns),
            *self._optional_outputs(),
        ]

    def _input(self, feed: Feed, now_ns: int) -> Report:
        role, name, age_s = feed.role, feed.topic.name, feed.age_s(now_ns)
        values = {
            "topic": name,
            "rate_hz": round(feed.rate_hz(now_ns), 1),
            "age_s": round(age_s, 3),
            "received": feed.received,
            "dropped": self._worker.inbox.dropped[role],
            **{cause: self._worker.gate.refused[role, cause] for cause in (TOO_LARGE, TOO_FAST)},
        }
        is_camera, problem = role == "camera", self._feeds.problems.get(role)
        limit_s = self._settings.live.timeout_s if is_camera else _SILENT_S
        if age_s > limit_s and not (role in RIG_ROLES and feed.received):
            silence = f"{name} is silent. {feed.why_silent()} {problem or ''}".strip()
            return Report(role, "ERROR" if is_camera or problem else "WARN", silence, values)
        if problem:
            return Report(role, "ERROR", f"{problem} {name} stays in use.", values)
        if is_camera and (status := self._worker.status) and status.camera != "ok":
            words, remedy = CAMERA_FAULTS[status.camera]
            fault = f"The road camera is {words}, so road users may be missed. {remedy}"
            return Report(role, "ERROR", fault, values)
        refusal = self._worker.gate.latest.get(role)
        # What is sent only once stays missing.
        is_lasting = role in RIG_ROLES and values[TOO_LARGE]
        if refusal and (is_lasting or now_ns - refusal.at_ns < _RECENT_NS):
            return Report(role, "WARN", refusal.text, values)
        return Report(role, "OK", f"listening to {name}", values)

    def _detector(self) -> Report:
        activity, info = self._worker.activity, self._worker.run.detector_info
        if activity:
            return Report("detector", "WARN", activity)
        if not info:
            return Report("detector", "OK", "not needed: the camera topic holds detections")
        names = ("backend", "device", "precision", "model", "model_sha256")
        return Report("detector", "OK", str(info), {name: getattr(info, name) for name in names})

    def _results(self, now_ns: int) -> Report:
        worker, jumps, causes = self._worker, self._recent_jumps(now_ns), self._recent_skips(now_ns)
        skips = [skip_sentence(c, worker.run.skipped.examples.get(c)) for c in causes]
        values = {
            "mode": self._settings.warnings.mode,
            "frames": worker.run.tally.frames,
            "resets": worker.run.pipeline.resets,
            "assumed_at_base": ", ".join(sorted(worker.rig.unplaced_frames.copy())),
            **self._stage_latencies(now_ns),
            **{f"skipped: {cause}": count for cause, count in self._skipped.items()},
        }
        last_ns, status = worker.last_result_ns, worker.status
        if not (last_ns and status) or (now_ns - last_ns) / 1e9 > self._settings.live.timeout_s:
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
            if (state := getattr(status, name)) != "ok"
        ]
        message = " ".join([*limits, *worker.ego_faults, *skips, *([_JUMPED] if jumps else [])])
        if status.camera != "ok":
            blind = f"The camera is {status.camera}, so no warning does not mean a clear road."
            return Report("results", "ERROR", f"{blind} {message}".strip(), values)
        return Report("results", "WARN" if message else "OK", message or "publishing", values)

    def _recent_jumps(self, now_ns: int) -> list[_Jump]:
        resets, frames = self._worker.run.pipeline.resets, self._worker.run.tally.frames
        self._jumps.extend([_Jump(now_ns, frames)] * (resets - self._resets))
        self._resets = resets
        return [jump for jump in self._jumps if now_ns - jump.at_ns < _RECENT_NS]

    def _recent_skips(self, now_ns: int) -> list[str]:
        run = self._worker.run
        # Copied first, as the worker may be adding to them.
        skipped = dict(run.skipped)
        self._skipped_ns |= {c: now_ns for c, n in skipped.items() if n != self._skipped.get(c)}
        self._skipped = skipped
        return [cause for cause, at_ns in self._skipped_ns.items() if now_ns - at_ns < _RECENT_NS]

    def _stage_latencies(self, now_ns: int) -> dict[str, float]:
        if now_ns - self._latencies_ns >= _FIGURES_NS:
            self._latencies_ns = now_ns
            self._latencies = {
                f"{stage} {name}": getattr(latency, name)
                for stage, latency in self._worker.run.stopwatch.latencies().items()
                for name in ("p50_ms", "p99_ms")
            }
        return self._latencies

    def _optional_outputs(self) -> Iterator[Report]:
        outlets, log = self._worker.outlets, self._worker.log
        if extrinsics := self._worker.run.pipeline.extrinsics.latest:
            doubts = " ".join(extrinsics.advice)
            yield Report("mounting", "WARN" if doubts else "OK", doubts or "the cars in view agree")
        if (glasses := self._worker.run.glasses).is_worn:
            advice = " ".join(glasses.advice)
            state = (
                f"calibrated for {glasses.calibration}"
                if glasses.calibration
                else "the vendor's gaze"
            )
            yield Report("glasses", "WARN" if advice else "OK", advice or state)
        if generator := self._settings.predicted_attention.model:
            fault = self._worker.run.prediction.fault
            state = f"No attention is predicted. {fault}" if fault else f"from {generator}"
            yield Report("predicted_attention", "ERROR" if fault else "OK", state)
        if outlets.serves_autoware:
            fault = outlets.autoware_fault if self._worker.status else "There is no result yet."
            yield Report("autoware", "ERROR" if fault else "OK", fault or "localised")
        if log:
            recorder = log.recorder
            values = {"file": recorder.path, "images_left_out": recorder.images_left_out}
            if recorder.failure:
                remedy = "Make room or choose another recording.folder, and restart the node."
                message = f"Recording has stopped: {recorder.failure}. {remedy}"
                yield Report("recording", "ERROR", message, values)
            elif recorder.is_nearly_full:
                message = "The disk is nearly full, so images are left out. Make room on it."
                yield Report("recording", "WARN", message, values)
            elif recorder.images_left_out:
                message = "The disk could not take every image. The drive can still be replayed."
                yield Report("recording", "WARN", message, values)
            else:
                yield Report("recording", "OK", f"writing {recorder.path}", values)
