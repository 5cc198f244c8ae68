"""A small study as real bags: four cars ahead, and drivers who remember those that they watched."""

import numpy as np

from benchmarks.fixtures import bag_builder as build

HEADER = "stamp_ns,x1,y1,x2,y2,aware,driver,pause"
BOXES = [build.box_at(18, left_m) for left_m in (7.5, 2.5, -2.5, -7.5)]
_PAUSE_EVERY_S = 3


def write_drive(folder, driver, start_s, pauses=3, lost_from_s=np.inf):
    """Write a bag, and return its rows of answers. Each pause follows a look at one more car."""
    order, entries = np.random.default_rng(driver).permutation(4), build.rig()
    for tick in range(20 * _PAUSE_EVERY_S * pauses):
        elapsed_s, time_s = tick / 20, start_s + tick / 20
        box = BOXES[order[int(elapsed_s // _PAUSE_EVERY_S)]]
        pixel = np.reshape(box, (2, 2)).mean(axis=0) if elapsed_s < lost_from_s else [np.nan] * 2
        entries.append(("/gaze", build.gaze(time_s, *pixel)))
        if tick % 2 == 0:
            entries.append(("/boxes", build.detections(time_s, [("car", box) for box in BOXES])))
    build.write_bag(folder, entries)
    return [
        f"{build.stamp_ns(start_s + _PAUSE_EVERY_S * pause + 2.5)},"
        + "".join(f"{round(edge) + 2}," for edge in BOXES[car])
        + f"{int(car in order[: pause + 1])},d{driver},{pause + 1}"
        for pause in range(pauses)
        for car in range(4)
    ]
