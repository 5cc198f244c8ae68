"""Inputs of any size for `benchmarks.scale`: `python -m benchmarks.scale_inputs FOLDER/NAME`.

The name says what to write, as `boxes_200_60` does for `boxes(path, 200, 60)`. Pictures are the
reference motorway video at another size, on which nothing was tuned.
"""

import itertools
import math
import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import av
import cv2
import numpy as np
import yaml
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import StoragePlugin, Writer

from benchmarks.fixtures import bag_builder as build
from benchmarks.live_objects import write_street
from benchmarks.reference import DATA, DRIVES

FRAME_HZ, GAZE_HZ = 10, 50
SPEED_MPS, CLOSING_MPS = 15.0, 4.0
_SIZES_PX = {480: (640, 480), 1080: (1920, 1080), 2160: (3840, 2160)}


def boxes(path: Path, objects: int, seconds: int) -> None:
    """Write a drive that overtakes ever new cars, and nearly hits one every quarter of a minute."""
    rng = np.random.default_rng(objects)
    starts_m, lefts_m = rng.uniform(0, 60, objects), rng.uniform(4, 30, objects)
    lefts_m *= rng.choice([-1, 1], objects) * (np.arange(objects) > 0)
    nearest_m = 8 + 1.7 * np.abs(lefts_m)

    def message(time_s: float) -> object:
        ranges_m = nearest_m + (starts_m - CLOSING_MPS * time_s) % 60
        found = np.array(list(map(build.box_at, ranges_m, lefts_m)))
        found += rng.normal(0, 0.015, found.shape) * (found[:, 3:] - found[:, 1:2])
        return build.detections(time_s, [("car", box) for box in found.tolist()])

    _drive(path, (build.WIDTH, build.HEIGHT), seconds, "/camera/detections", message)


def jpeg(path: Path, rows: int, seconds: int) -> None:
    """Write a drive of compressed images."""
    _filmed(path, rows, seconds, "/camera/image/compressed", build.compressed_image)


def raw(path: Path, rows: int, seconds: int) -> None:
    """Write a drive of uncompressed images."""
    _filmed(path, rows, seconds, "/camera/image", build.raw_image)


def cameras(path: Path, count: int, seconds: int) -> None:
    """Write a drive with VGA cameras that look ahead, back, left and right."""
    yaws_deg = {"front": 0, "rear": 180, "left": 90, "right": -90}
    names, size = list(yaws_deg)[:count], _SIZES_PX[480]

    def entries() -> Iterator[tuple[str, object]]:
        turned = {name: np.add(build.OPTICAL_RPY_DEG, (0, 0, yaws_deg[name])) for name in names}
        places = (build.transform("base_link", n, build.CAMERA_PLACE, turned[n]) for n in names)
        yield "/tf_static", build.tf_static(*places)
        for name in names:
            yield f"/{name}/camera_info", replace(_info(size), header=build.header(0, name))
        for tick, picture in enumerate(itertools.islice(_road(480), seconds * FRAME_HZ)):
            time_s = tick / FRAME_HZ
            yield "/odometry", _odometry(time_s)
            for name in names:
                header = build.header(time_s, name)
                yield f"/{name}/compressed", build.compressed_image(time_s, picture, header=header)

    build.write_bag(path, entries())


def objects(path: Path, count: int, seconds: int) -> None:
    """Write a drive with an object list and no camera."""
    write_street(path, seconds, count)


def study(path: Path, videos: int, rows: int, seconds: int) -> list[Path]:
    """Write a study's tables and files into a folder, and return each drive's video."""
    path.mkdir(exist_ok=True)
    video(path / "road.mp4", rows, seconds)
    gaze(path / "gaze.csv", 200, seconds)
    copies = [Path(shutil.copy(path / "road.mp4", path / f"{n}.mp4")) for n in range(videos)]
    lines = (f"p{n // 2},{'ab'[n % 2]},{n}.mp4,gaze.csv,0,yes\n" for n in range(videos))
    heading = "participant,condition,video,gaze,offset_s,gaze_in_road_camera\n"
    (path / "STUDY.csv").write_text(heading + "".join(lines))
    (path / "tasks.csv").write_text(f"task,start_s,end_s\nfirst half,0,{seconds / 2}\n")
    return copies


def repeated(path: Path, drive: str, times: int) -> None:
    """Write a reference drive several times over, with stamps that go on."""
    with (
        AnyReader([DRIVES / drive / "bag"]) as source,
        Writer(path, version=8, storage_plugin=StoragePlugin.MCAP) as target,
    ):
        types, period_s = source.typestore, source.duration // 10**9 + 1
        topics = {
            c.id: target.add_connection(c.topic, c.msgtype, typestore=types)
            for c in source.connections
        }
        for shift_s in range(0, times * period_s, period_s):
            for connection, time_ns, data in source.messages():
                message = source.deserialize(data, connection.msgtype)
                if hasattr(message, "header"):
                    message.header.stamp.sec += shift_s
                shifted = types.serialize_cdr(message, connection.msgtype)
                target.write(topics[connection.id], time_ns + shift_s * 10**9, shifted)


def stills(path: Path, rows: int, count: int) -> None:
    """Write a folder of road images."""
    path.mkdir()
    for number, picture in enumerate(itertools.islice(_road(rows), count)):
        cv2.imwrite(str(path / f"{number}.jpg"), picture)


def video(path: Path, rows: int, seconds: int) -> None:
    """Write a road video, and its calibration beside it."""
    _encode(path, itertools.islice(_road(rows), seconds * FRAME_HZ), FRAME_HZ)
    width, height = _SIZES_PX[rows]
    intrinsics = {
        "image_width": width,
        "image_height": height,
        "camera_matrix": {"data": _matrix(width, height).ravel().tolist()},
        "distortion_model": "plumb_bob",
        "distortion_coefficients": {"data": [0.0] * 5},
    }
    path.with_suffix(".yaml").write_text(yaml.safe_dump(intrinsics))


def eye(path: Path, side_px: int, frames: int) -> None:
    """Write a video of one eye."""
    pictures = _looped(DATA / "eye-videos/pupil-core-1.avi", (side_px, side_px))
    _encode(path, itertools.islice(pictures, frames), 120)


def gaze(path: Path, rate_hz: int, seconds: int) -> None:
    """Write a table of gaze."""
    times_s = np.arange(rate_hz * seconds) / rate_hz
    table = np.column_stack([times_s, 25 * _looks(len(times_s), rate_hz)])
    np.savetxt(path, table, "%.4f", ",", header="time_s,azimuth_deg,elevation_deg", comments="")


def _looks(count: int, rate_hz: int) -> np.ndarray:
    """Return fixations of 0.4 s, in shares of the image's width from its middle."""
    rng, samples = np.random.default_rng(0), round(0.4 * rate_hz)
    places = rng.normal(0, (0.15, 0.03), (math.ceil(count / samples), 2))
    return places.repeat(samples, axis=0)[:count] + rng.normal(0, 0.002, (count, 2))


def _filmed(path: Path, rows: int, seconds: int, topic: str, message_of: Callable) -> None:
    pictures = _road(rows)
    _drive(path, _SIZES_PX[rows], seconds, topic, lambda time_s: message_of(time_s, next(pictures)))


def _drive(path: Path, size: tuple[int, int], seconds: int, topic: str, message: Callable) -> None:
    def entries() -> Iterator[tuple[str, object]]:
        yield "/tf_static", build.tf_static(build.camera_transform())
        yield "/camera/camera_info", _info(size)
        pixels = _looks(seconds * GAZE_HZ, GAZE_HZ) * size[0] + np.array(size) / 2
        for tick, pixel in enumerate(pixels.tolist()):
            time_s = tick / GAZE_HZ
            yield "/gaze", build.gaze(time_s, *pixel)
            if tick % (GAZE_HZ // FRAME_HZ) == 0:
                yield "/odometry", _odometry(time_s)
                yield topic, message(time_s)

    build.write_bag(path, entries())


def _odometry(time_s: float) -> object:
    return build.odometry(time_s, (SPEED_MPS * time_s, 0, 0), linear=(SPEED_MPS, 0, 0))


def _info(size: tuple[int, int]) -> object:
    matrix = _matrix(*size)
    projection = np.column_stack([matrix, np.zeros(3)])
    return build.camera_info(0, *size, k=matrix.ravel(), p=projection.ravel())


def _matrix(width: int, height: int) -> np.ndarray:
    focal_px = build.FOCAL_PX * width / build.WIDTH
    return np.array([[focal_px, 0, width / 2], [0, focal_px, height / 2], [0, 0, 1]])


def _road(rows: int) -> Iterator[np.ndarray]:
    return _looped(DATA / "dashcam/highway.mp4", _SIZES_PX[rows])


def _looped(path: Path, size: tuple[int, int]) -> Iterator[np.ndarray]:
    while True:
        with av.open(path) as file:
            yield from (
                cv2.resize(f.to_ndarray(format="bgr24"), size) for f in file.decode(video=0)
            )


def _encode(path: Path, pictures: Iterator[np.ndarray], rate_hz: int) -> None:
    with av.open(path, "w") as file:
        stream = file.add_stream("libx264", rate=rate_hz, options={"preset": "ultrafast"})
        for number, picture in enumerate(pictures):
            if not number:
                stream.height, stream.width = picture.shape[:2]
            file.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="bgr24")))
        file.mux(stream.encode())


if __name__ == "__main__":
    target = Path(sys.argv[1])
    kind, *values = target.stem.split("_")
    every = boxes, jpeg, raw, cameras, objects, study, repeated, stills, video, eye, gaze
    writers = {writer.__name__: writer for writer in every}
    writers[kind](target, *(int(value) if value.isdigit() else value for value in values))
