"""Where a warning points."""

import math
from typing import NamedTuple

from gaze_fusion_ros.config import VehicleSettings
from gaze_fusion_ros.results import Side, Tracks
from gaze_fusion_ros.samples import Label

# Within this angle a driver who looks ahead has the road user in central vision.
_AHEAD_RAD = math.radians(5)


class Cue(NamedTuple):
    """The fields of `DriverWarning` that point."""

    label: Label
    bearing_rad: float
    side: Side
    range_m: float


def cue_for(tracks: Tracks, row: int, vehicle: VehicleSettings) -> Cue:
    """Say what and where this road user is."""
    x_m, y_m = tracks.positions_m[row].tolist()
    length_m, width_m = tracks.sizes_m[row, :2].tolist()
    along, across = (abs(f(tracks.headings_rad[row])) for f in (math.cos, math.sin))
    half_x_m = (along * length_m + across * width_m) / 2
    half_y_m = (across * length_m + along * width_m) / 2
    gap_x_m = max(x_m - half_x_m - vehicle.front_m, -vehicle.rear_m - x_m - half_x_m, 0.0)
    gap_y_m = max(abs(y_m) - half_y_m - vehicle.width_m / 2, 0.0)
    bearing_rad = math.atan2(y_m, x_m - vehicle.front_m)
    side: Side = "left" if y_m > 0 else "right"
    if abs(bearing_rad) < _AHEAD_RAD or abs(y_m) < vehicle.width_m / 2:
        side = "ahead" if x_m > 0 else "behind"
    return Cue(Label(tracks.labels[row]), bearing_rad, side, math.hypot(gap_x_m, gap_y_m))
