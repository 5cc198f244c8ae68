"""The shell that puts a recorded drive through the core."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import asdict, dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Protocol, TypeVar, runtime_checkable

from gaze_fusion_ros.adapters.drive import Drive, ImageUse, files_of
from gaze_fusion_ros.adapters.run import Run
from gaze_fusion_ros.assessment import Assessor, Perception
from gaze_fusion_ros.awareness.phase_maps import PhaseMapper, PhaseMaps
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.detection.detector import Detector, workers_for_throughput
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.bags.codec import standard_types
from gaze_fusion_ros.formats.bags.survey import REMEDIES
from gaze_fusion_ros.formats.bags.writer import ResultBag
from gaze_fusion_ros.formats.drive_files import DriveFiles
from gaze_fusion_ros.formats.frames_jsonl import frame_line
from gaze_fusion_ros.formats.outages import outage_sentences
from gaze_fusion_ros.formats.replay_folder import (
    ATTENTION,
    FRAMES,
    RESULT_BAG,
    SUMMARY,
    check_folder,
    staged,
)
from gaze_fusion_ros.formats.ros.inputs import ROLES
from gaze_fusion_ros.formats.summary import Summary, Tally, path_text, storable
from gaze_fusion_ros.formats.video.reader import Video
from gaze_fusion_ros.results import FrameResult
from gaze_fusion_ros.samples import Frame
from gaze_fusion_ros.study.tables import study_tables
from gaze_fusion_ros.support.batches import batches
from gaze_fusion_ros.support.feedback import Note, Progress, silent
from gaze_fusion_ros.support.fork import consume_in_fork, may_fork
from gaze_fusion_ros.support.stopwatch import Latency, Stopwatch

T = TypeVar("T")

_BATCH_FRAMES = 32


@dataclass(frozen=True, slots=True)
class Output:
    """A further file of a replay, which appears together with the others."""

    name: str
    open: Callable[[Path], AbstractContextManager[Callable[[Frame, FrameResult], None]]]
    """Given the file's path, it yields a function that is called for each frame in turn."""
    shows_images: bool = True
    """Images that the live node recorded beside their boxes are decoded only for such an output."""


@runtime_checkable
class Concluding(Protocol):
    """An output's function that also needs what is known only after the last frame."""

    def conclude(self, summary: Summary, maps: PhaseMaps | None) -> None:
        """Finish the file."""


def replay(
    bag: DriveFiles | Path | str | Video,
    out: Path | str,
    settings: Settings | None = None,
    *,
    force: bool = False,
    outputs: Sequence[Output] = (),
    report: Note = silent,
    progress: Progress = silent,
    load_detector: Callable[..., Detector] = Detector,
) -> Summary:
    """Process every frame of a bag or a video, and write the outputs into the folder `out`.

    `report` is told what runs, and `progress` how many frames are done and how many there are.
    With a `load_detector` that remembers its results, many replays share one loaded model.
    """
    source, files = Path(bag) if isinstance(bag, str) else bag, files_of(bag)
    bag = files.name
    out, settings = Path(out), settings or Settings()
    names = [output.name for output in outputs]
    check_folder(out, files.paths(), names, force=force)
    standard_types()  # Loading the message types is start-up, like loading the model.
    started_s = time.perf_counter()
    with Drive(source, settings, _image_use(settings, outputs), progress) as drive:
        loading_since_s = time.perf_counter()
        workers = workers_for_throughput()
        run = Run(
            drive.settings, workers, report, attention="predicted", load_detector=load_detector
        )
        if drive.needs_detector:
            run.prepare(drive.camera)
        started_s += time.perf_counter() - loading_since_s
        with staged(out, names, force=force) as scratch:
            write_results = partial(_write_results, scratch, path_text(bag.resolve()), drive)
            with ExitStack() as opened:
                writers = [opened.enter_context(each.open(scratch / each.name)) for each in outputs]
                if workers > 1 and not outputs and _is_numbers_only(drive) and may_fork():
                    perceptions = _counted(run.perceptions(drive), progress, drive.frames)
                    assess = partial(_assess, run.pipeline.assessor, write_results)
                    maps, run.tally, stages = consume_in_fork(assess, perceptions)
                else:
                    frames = _counted(_in_batches(run.frames(drive)), progress, drive.frames)
                    maps, stages = write_results(frames, run.stopwatch, writers), {}
            if maps:
                (scratch / ATTENTION).write_text(maps.model_dump_json() + "\n", encoding="utf-8")
            stages = run.stopwatch.latencies() | stages
            summary = _summarise(bag, drive, run, stages, time.perf_counter() - started_s)
            if not summary.frames:
                causes = [f"{c}: {d}" for c, d in summary.skipped_examples.items()] + summary.losses
                raise GazeFusionError(f"no frame of {bag} could be used. {'; '.join(causes)}")
            for write in writers:
                if isinstance(write, Concluding):
                    write.conclude(summary, maps)
            (scratch / SUMMARY).write_text(
                summary.model_dump_json(indent=2) + "\n", encoding="utf-8"
            )
    return summary


def _is_numbers_only(drive: Drive) -> bool:
    """Images keep every core busy as it is, and are too large to hand to another process."""
    has_images = drive.needs_detector or drive.has_images or "scene" in drive.topics
    return not (has_images or drive.settings.predicted_attention.model)


def _write_results(
    folder: Path,
    bag: str,
    drive: Drive,
    frames: Iterable[tuple[Frame, FrameResult]],
    stopwatch: Stopwatch,
    writers: Sequence[Callable[[Frame, FrameResult], None]] = (),
) -> PhaseMaps | None:
    mapper = PhaseMapper()
    with (
        (folder / FRAMES).open("wb") as lines,
        ResultBag(folder / RESULT_BAG, drive.settings, drive.camera_frame) as topics,
        study_tables(folder, bag, drive.start_s) as add_to_tables,
    ):
        for frame, result in frames:
            with stopwatch.timing("output"):
                lines.write(frame_line(result))
                topics.write(result)
                add_to_tables(result)
                mapper.add(frame.camera.lens, result)
                for write in writers:
                    write(frame, result)
    return mapper.maps()


def _assess(
    assessor: Assessor,
    write_results: Callable[[Iterable[tuple[Frame, FrameResult]], Stopwatch], PhaseMaps | None],
    perceptions: Iterable[Perception],
) -> tuple[PhaseMaps | None, Tally, dict[str, Latency]]:
    """Run the core's second half and write its results. This is the second process's share."""
    tally, stopwatch = Tally(), Stopwatch()

    def assessed(perception: Perception) -> tuple[Frame, FrameResult]:
        with stopwatch.timing("assessment"):
            result = assessor.assess(perception)
        tally.add(result)
        return perception.frame, result

    maps = write_results(_in_batches(map(assessed, perceptions)), stopwatch)
    return maps, tally, stopwatch.latencies()


def _counted(items: Iterable[T], progress: Progress, total: int) -> Iterator[T]:
    for done, item in enumerate(items, 1):
        yield item
        progress(done, total)


def _image_use(settings: Settings, outputs: Sequence[Output]) -> ImageUse:
    if settings.predicted_attention.model:
        return "detected"
    return "shown" if any(each.shows_images for each in outputs) else "none"


def _in_batches(frames: Iterable[tuple[Frame, FrameResult]]) -> Iterator[tuple[Frame, FrameResult]]:
    """Let the core run ahead of the outputs, which keeps both in the processor's cache."""

    def size(each: tuple[Frame, FrameResult]) -> int:
        return _BATCH_FRAMES if each[0].image is not None or each[0].scene else 1

    return chain.from_iterable(batches(frames, size, _BATCH_FRAMES))


def _summarise(
    bag: Path, drive: Drive, run: Run, stages: dict[str, Latency], processing_s: float
) -> Summary:
    tally, extrinsics = run.tally, run.pipeline.extrinsics.estimate()
    silences, faults = (
        [
            each.model_copy(update={"start_s": round(each.start_s + drive.start_s, 3)})
            for each in kind
        ]
        for kind in (drive.outages, tally.spans.outages(drive.outages))
    )
    gaze, track = (drive.joined.gaze, drive.joined.track) if drive.joined else (None, None)
    # That the camera alone does not always show the motion is no fault of any input.
    if all(ROLES[role].informs != "ego" for role in drive.topics if role in ROLES):
        faults = [fault for fault in faults if fault.input != "ego"]
    return Summary(
        bag=path_text(bag),
        frames=tally.frames,
        start_s=drive.start_s,
        duration_s=round(tally.duration_s, 3),
        processing_s=round(processing_s, 4),
        **(asdict(run.detector_info) if run.detector_info else {}),
        stages=stages,
        topics=dict(drive.topics),
        status={name: dict(states) for name, states in tally.status.items()},
        ego=tally.ego,
        road_users=tally.road_users,
        advisories=tally.warnings("advisory"),
        alerts=tally.warnings("alert"),
        eyes_off_road=tally.off_road.totals(),
        skipped=+run.skipped,
        skipped_examples=run.skipped.examples,
        assumptions=list(map(storable, drive.assumptions)),
        advice=[
            *(REMEDIES[c] for c in run.skipped.examples if c in REMEDIES),
            *outage_sentences(faults, drive.topics),
            *tally.input_faults,
            *run.glasses.advice,
            *(extrinsics.advice if extrinsics else []),
        ],
        gaze_calibration=run.glasses.calibration,
        losses=list(map(storable, [*drive.losses, *outage_sentences(silences, drive.topics)])),
        outages=sorted(silences + faults, key=lambda outage: outage.start_s),
        resets=run.pipeline.resets,
        offset_s=round(gaze.offset_s, 4) if gaze else None,
        track_offset_s=round(track.offset_s, 4) if track else None,
        markers=drive.markers,
        changes=drive.changes,
        recorded=drive.record,
        settings=run.settings.model_dump(),
    )
