"""The form in which bags are written."""

from pathlib import Path

from rosbags.rosbag2 import StoragePlugin, Writer


def mcap_writer(folder: Path) -> Writer:
    """Return an unopened writer of a rosbag2 MCAP folder, which must not exist yet."""
    # Version 9 writes QoS profiles in a form that Humble cannot read.
    return Writer(folder, version=8, storage_plugin=StoragePlugin.MCAP)
