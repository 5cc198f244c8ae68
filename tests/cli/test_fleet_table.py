from pathlib import Path

import pytest

from gaze_fusion_ros.adapters.fleet.replay import Fleet
from gaze_fusion_ros.adapters.fleet.table import BagRow
from gaze_fusion_ros.cli.replay import print_fleet


@pytest.mark.parametrize(
    "names",
    [
        {"/data/monday/bag": "monday/bag", "/data/late.mcap": "late.mcap"},
        {"/data/bag": "/data/bag", "/mnt/late.mcap": "/mnt/late.mcap"},
    ],
)
def test_bags_are_named_from_the_folder_that_they_share_or_in_full(names, capsys):
    print_fleet(Fleet({Path(bag): BagRow(state="replayed") for bag in names}, BagRow()))
    rows = [line.split() for line in capsys.readouterr().out.splitlines() if "replayed" in line]
    assert [row[0] for row in rows] == list(names.values())
