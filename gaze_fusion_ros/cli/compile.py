"""`gaze-fusion compile`, which an installer runs."""


def compile_() -> None:
    """Compile the hot loops now, so that no first run has to."""
    from gaze_fusion_ros.config import Settings
    from gaze_fusion_ros.eye.pupil.tracker import PupilTracker
    from gaze_fusion_ros.pipeline import Pipeline

    # Each loads all of its machine code as it is made, so that no frame has to wait for it.
    Pipeline(Settings())
    PupilTracker()
