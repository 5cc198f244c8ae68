"""`gaze-fusion settings`."""

import sys

from gaze_fusion_ros.cli.options import ConfigFile, Overrides


def settings(config: ConfigFile = None, overrides: Overrides = None) -> None:
    """Print and describe every setting, as a file for --config."""
    from gaze_fusion_ros.adapters.settings_file import load_settings, settings_text

    sys.stdout.write(settings_text(load_settings(config, overrides)))
