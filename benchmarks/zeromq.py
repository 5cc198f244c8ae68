"""How far a slow reader of the ZeroMQ stream falls behind: `python -m benchmarks.zeromq`."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from statistics import median

import msgpack
import zmq

from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.live.zeromq import ResultStream
from gaze_fusion_ros.pipeline import Pipeline
from gaze_fusion_ros.results import FrameResult
from gaze_fusion_ros.samples import Frame
from gaze_fusion_ros.simulation.drive import simulate

DURATION_S, FRAME_S, ROAD_USERS = 20, 1 / 30, 8
READERS = {
    "keeps up": (0.0, {}),
    "slow, CONFLATE": (0.1, {zmq.CONFLATE: 1}),
    "slow, RCVHWM 1 and RCVBUF 4096": (0.1, {zmq.RCVHWM: 1, zmq.RCVBUF: 4096}),
    "slow, RCVHWM 1": (0.1, {zmq.RCVHWM: 1}),
    "slow, no options": (0.1, {}),
}


def busy_frame() -> FrameResult:
    """Return a result of a town's size."""
    pipeline = Pipeline(Settings())
    frames = (each for each in simulate("left-turn", 0).inputs if isinstance(each, Frame))
    result = next(each for each in map(pipeline.process, frames) if each and each.objects)
    return replace(result, objects=result.objects[:1] * ROAD_USERS)


def ages_s(endpoint: str, pause_s: float, options: dict[int, int]) -> list[float]:
    """Return the age of each frame as it is read."""
    ages, end_s = [], time.monotonic() + DURATION_S
    with zmq.Context() as context, context.socket(zmq.SUB) as reader:
        for option, value in options.items():
            reader.setsockopt(option, value)
        reader.subscribe("")
        reader.connect(endpoint)
        while time.monotonic() < end_s and reader.poll(2000):
            ages.append((time.time_ns() - msgpack.unpackb(reader.recv())["stamp_ns"]) / 1e9)
            time.sleep(pause_s)
    return ages


def main() -> None:
    """Print a line a reader."""
    result = busy_frame()
    with socket.create_server(("127.0.0.1", 0)) as free:
        endpoint = f"tcp://127.0.0.1:{free.getsockname()[1]}"
    with closing(ResultStream(endpoint)) as stream, ThreadPoolExecutor(8) as pool:
        readers = {name: pool.submit(ages_s, endpoint, *how) for name, how in READERS.items()}
        sent = 0
        while not all(reader.done() for reader in readers.values()):
            stream.send(replace(result, stamp_ns=time.time_ns()))
            sent += 1
            time.sleep(FRAME_S)
    for name, reader in readers.items():
        ages = reader.result()
        print(f"{name}: {len(ages)} of {sent}, median {median(ages):.3f} s, most {max(ages):.3f} s")


if __name__ == "__main__":
    main()
