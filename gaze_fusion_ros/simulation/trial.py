"""A moment of the demo's drive, replayed from its pixels, which shows that an install works."""

from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from gaze_fusion_ros.adapters.replay import replay
from gaze_fusion_ros.adapters.summary import Summary
from gaze_fusion_ros.config import AwarenessSettings, DetectorSettings, Settings
from gaze_fusion_ros.detection.model import BUNDLED
from gaze_fusion_ros.simulation.bag import write_drive_bag
from gaze_fusion_ros.simulation.demo import demo_glances, demo_scene
from gaze_fusion_ros.simulation.drive import drive_through
from gaze_fusion_ros.simulation.pictures.film import Film

_FRAMES = 10  # Enough to confirm a track.


def replay_a_few_frames(awareness: AwarenessSettings) -> Summary:
    """Draw the frames into a bag and replay it, on the CPU and with the bundled detector."""
    drive = drive_through(demo_scene, 0, demo_glances)
    shots = islice(Film(drive, 0).road_shots(), _FRAMES)
    detector = DetectorSettings(model=str(BUNDLED / "demo.weights"), device="cpu")
    with TemporaryDirectory() as scratch:
        bag, out = Path(scratch, "bag"), Path(scratch, "out")
        write_drive_bag(drive, bag, shots)
        return replay(bag, out, Settings(detector=detector, awareness=awareness))
