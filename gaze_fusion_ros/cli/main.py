"""The entry point. It imports next to nothing, so that Ctrl-C is handled from the start."""

from gaze_fusion_ros.cli.ending import clean_ending


def main() -> None:
    """Run a command."""
    with clean_ending():
        from gaze_fusion_ros.cli.commands import app

        app()
