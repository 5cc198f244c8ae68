"""Print where each road user will be in two seconds, without ROS. Set outputs.zeromq first."""

import sys
from contextlib import suppress

import msgpack
import zmq

socket = zmq.Context().socket(zmq.SUB)
# Only ever the newest frame. Without this, a slow planner works through 1,000 old ones.
socket.setsockopt(zmq.CONFLATE, 1)
socket.subscribe("")
socket.connect(sys.argv[1] if len(sys.argv) > 1 else "tcp://127.0.0.1:5557")

with suppress(KeyboardInterrupt):
    while True:
        if not socket.poll(timeout=500):
            print("no results: do not assume that the road is clear", flush=True)
            continue
        for user in msgpack.unpackb(socket.recv())["objects"]:
            _, x, y = next(row for row in user["path"] if row[0] >= 2)
            awareness = "unknown" if user["awareness"] is None else f"{user['awareness']:.2f}"
            print(f"{user['id']}: ({x:.1f}, {y:.1f}) m in 2 s, awareness {awareness}", flush=True)
