"""The entry point. It imports next to nothing, so that Ctrl-C is handled from the start."""

import gc

from gaze_fusion_ros.cli.terminal import clean_ending


def main() -> None:
    """Run a command."""
    # Full collections over the libraries, as they load, would take a seventh of the start-up.
    gc.set_threshold(*gc.get_threshold()[:2], 200)
    with clean_ending():
        from gaze_fusion_ros.cli.commands import app

        app()
