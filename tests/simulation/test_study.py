import csv

import pytest

from gaze_fusion_ros.adapters.settings_file import load_settings
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.simulation.study import write_study


def test_a_simulated_study_lists_its_files_and_keeps_an_edited_table(tmp_path):
    def rows(name):
        return list(csv.DictReader((tmp_path / name).read_text().splitlines()))

    assert write_study(tmp_path, participants=2) == len(rows("STUDY.csv")) == 4
    for row in rows("STUDY.csv"):
        assert all((tmp_path / row[kind]).stat().st_size for kind in ("video", "gaze", "track"))
    regions = dict(load_settings(tmp_path / "settings.yaml", None).gaze.parsed_regions)
    assert {row["region"] for row in rows("true_glances.csv")} == {"", *regions}

    (tmp_path / "tasks.csv").write_text("my tasks")
    with pytest.raises(GazeFusionError, match=r"tasks\.csv"):
        write_study(tmp_path, force=True)
