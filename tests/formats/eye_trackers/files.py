"""Recordings laid out as the vendors document them. Each holds the same three samples of gaze."""

import gzip
import json
import struct
from fractions import Fraction

import av
import msgpack
import numpy as np

UNIX_S = 1_700_000_000
TIMES_S = (0.0, 0.05, 0.1)
SHARES = ((0.75, 0.25), None, (0.5, 0.5))
"""From the top left: up and to the right, lost, and in the middle."""
SIZE = (320, 180)
FOCAL_PX = 200.0
MATRIX = [[FOCAL_PX, 0, 160], [0, FOCAL_PX, 90], [0, 0, 1]]


def write_video(path, frames=None, rate=20, size=SIZE, created=None, codec="mpeg4"):
    frames = frames or [np.full((*size[::-1], 3), 60 * n, np.uint8) for n in range(3)]
    with av.open(str(path), "w") as container:
        if created:
            container.metadata["creation_time"] = created
        stream = container.add_stream(codec, rate=Fraction(rate))
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        stream.codec_context.bit_rate = 4_000_000
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="bgr24")))
        container.mux(stream.encode())
    return path


def write_calibration(path, size=SIZE, focal_px=FOCAL_PX):
    k = [focal_px, 0, size[0] / 2, 0, focal_px, size[1] / 2, 0, 0, 1]
    path.write_text(json.dumps({"width": size[0], "height": size[1], "k": k, "d": []}))
    return path


def write_pldata(path, samples):
    """Write (time, confidence, x, y) rows."""
    data = ({"timestamp": t, "confidence": c, "norm_pos": xy, 0: 1} for t, c, *xy in samples)
    path.write_bytes(b"".join(msgpack.packb(("gaze.3d.01.", msgpack.packb(d))) for d in data))
    return path


def _pupil_samples():
    return [
        (time_s - 5, 0.9, share[0], 1 - share[1]) if share else (time_s - 5, 0.2, 0.1, 0.1)
        for time_s, share in zip(TIMES_S, SHARES, strict=True)
    ]


def pupil_core(folder):
    write_pldata(folder / "gaze.pldata", reversed(_pupil_samples()))
    write_video(folder / "world.mp4")
    np.save(folder / "world_timestamps.npy", np.array(TIMES_S) - 5)
    intrinsics = {"camera_matrix": MATRIX, "dist_coefs": [[0] * 5], "resolution": SIZE}
    intrinsics = {"version": 1, str(SIZE): {**intrinsics, "cam_type": "radial"}}
    (folder / "world.intrinsics").write_bytes(msgpack.packb(intrinsics))
    clocks = {"start_time_system_s": UNIX_S, "start_time_synced_s": -5}
    (folder / "info.player.json").write_text(json.dumps(clocks))
    return folder


def pupil_player(folder):
    export = pupil_core(folder) / "exports" / "000"
    export.mkdir(parents=True)
    rows = [",".join(map(str, sample)) for sample in _pupil_samples()]
    header = "gaze_timestamp,confidence,norm_pos_x,norm_pos_y"
    (export / "gaze_positions.csv").write_text("\n".join([header, *rows]))
    write_video(export / "world.mp4")
    times = "".join(f"{time_s - 5},0\n" for time_s in TIMES_S)
    (export / "world_timestamps.csv").write_text(f"# timestamps [seconds],pts\n{times}")
    return export


def neon(folder):
    stamps_ns = [UNIX_S * 10**9 + round(time_s * 1e9) + 1 for time_s in TIMES_S]
    rows = [
        f"{stamp_ns},{share[0] * 1600},{share[1] * 1200},1," if share else f"{stamp_ns},9,9,1,1"
        for stamp_ns, share in zip(stamps_ns, SHARES, strict=True)
    ]
    header = "timestamp [ns],gaze x [px],gaze y [px],worn,blink id"
    (folder / "gaze.csv").write_text("\n".join([header, *rows]))
    times = "".join(f"a1b2c3d4,{stamp_ns}\n" for stamp_ns in stamps_ns)
    (folder / "world_timestamps.csv").write_text(f"section id,timestamp [ns]\n{times}")
    write_video(folder / "a1b2c3d4_0.0-0.15.mp4", size=(1600, 1200))
    matrix = [[1000, 0, 800], [0, 1000 * 4 / 3, 600], [0, 0, 1]]
    camera = {"camera_matrix": matrix, "distortion_coefficients": [[0] * 8]}
    (folder / "scene_camera.json").write_text(json.dumps(camera))
    return folder


def neon_player(folder):
    neon(folder)
    (folder / "a1b2c3d4_0.0-0.15.mp4").rename(folder / "scene.mp4")
    (folder / "world_timestamps.csv").rename(folder / "scene_timestamps.csv")
    camera = json.loads((folder / "scene_camera.json").read_text())
    (folder / "scene_camera.json").unlink()
    camera = {f"scene_{key}": value for key, value in camera.items()}
    (folder / "calibration.json").write_text(json.dumps(camera))
    return folder


def write_neon_stream(folder, name, stamps_ns, records):
    np.array(stamps_ns, "<i8").tofile(folder / f"{name}.time")
    records.tofile(folder / f"{name}.raw")


def neon_native(folder):
    """The gaze is in two parts, and its second sample within a blink."""
    stamps_ns = [UNIX_S * 10**9 + round(time_s * 1e9) for time_s in TIMES_S]
    gaze = np.array([share or (0.1, 0.1) for share in SHARES], "<f4") * np.float32([1600, 1200])
    write_neon_stream(folder, "gaze ps1", stamps_ns[:2], gaze[:2])
    write_neon_stream(folder, "gaze ps2", stamps_ns[2:], gaze[2:])
    blink = np.array([stamps_ns[1] - 9, stamps_ns[1] + 9], "<i8")
    write_neon_stream(folder, "blinks ps1", blink[:1], blink)
    np.array(stamps_ns, "<i8").tofile(folder / "Neon Scene Camera v1 ps1.time")
    write_video(folder / "Neon Scene Camera v1 ps1.mp4", size=(1600, 1200))
    numbers = [1000, 0, 800, 0, 1000 * 4 / 3, 600, 0, 0, 1] + [0] * 90
    (folder / "calibration.bin").write_bytes(struct.pack("<B6s99dI", 1, b"123456", *numbers, 0))
    (folder / "info.json").write_text('{"module_serial_number": "123456"}')
    return folder


def _write_lines(path, lines):
    path.write_bytes(gzip.compress("".join(json.dumps(line) + "\n" for line in lines).encode()))


def tobii_glasses2(folder, number=1):
    segment, start_us = folder / "segments" / str(number), number * 7_000_000
    segment.mkdir(parents=True)
    lines = [{"ts": start_us + 40, "s": 0, "vts": 40}, {"ts": start_us, "s": 0, "gp3": [1, 2, 3]}]
    for time_s, share in zip(TIMES_S, SHARES, strict=True):
        lines.append(
            {"ts": start_us + round(time_s * 1e6), "s": +(not share), "gp": share or [0, 0]}
        )
    _write_lines(segment / "livedata.json.gz", lines)
    write_video(segment / "fullstream.mp4")
    (segment / "segment.json").write_text('{"seg_t_start": "2023-11-14T22:13:20+0000"}')
    # For the full-sized video, of which this one is a quarter.
    numbers = [0] * 12 + [4 * FOCAL_PX] * 2 + [0, 641.5, 361.5] + [0] * 6
    camera = struct.pack("<4x23f2h", *numbers, 1280, 720)
    other = struct.pack("<HHI4x", 7, 0, 3)
    tslv = other + struct.pack("<HHI", 300, 0, len(camera)) + camera
    (segment / "et.tslv.gz").write_bytes(gzip.compress(tslv))
    return folder


def tobii_glasses3(folder):
    lines = [
        {"type": "gaze", "timestamp": time_s, "data": {"gaze2d": share} if share else {}}
        for time_s, share in zip(TIMES_S, SHARES, strict=True)
    ]
    _write_lines(folder / "gazedata.gz", lines)
    write_video(folder / "scenevideo.mp4")
    calibration = {
        "focal-length": [FOCAL_PX] * 2,
        "principal-point": [160, 90],
        "radial-distortion": [0] * 3,
        "tangential-distortion": [0] * 2,
        "resolution": SIZE,
    }
    info = {
        "created": "2023-11-14T22:13:20.000Z",
        "scenecamera": {"camera-calibration": calibration},
    }
    (folder / "recording.g3").write_text(json.dumps(info))
    return folder
