from tests.cli.command import fails, succeeds


def test_an_earlier_drive_is_replaced_only_by_force(tmp_path):
    succeeds("simulate", "left-turn", "--out", tmp_path)
    first = (tmp_path / "truth.csv").read_text()
    again = ("simulate", "left-turn", "--seed", 1, "--out", tmp_path)
    assert "--force" in fails(*again)
    assert (tmp_path / "truth.csv").read_text() == first
    succeeds(*again, "--force")
    assert (tmp_path / "truth.csv").read_text() != first
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bag", "truth.csv"]


def test_a_wrong_scenario_lists_the_right_ones(tmp_path):
    assert "bend-stopped" in fails("simulate", "nowhere", "--out", tmp_path)
