from gaze_fusion_ros.simulation.bag import write_folder
from gaze_fusion_ros.simulation.drive import simulate
from tests.cli.command import fails, json_lines, succeeds


def test_a_simulated_drive_gives_errors_and_gaze_places(tmp_path):
    write_folder(simulate("left-turn", 0), tmp_path, force=False)
    command = ("evaluate", tmp_path / "bag")
    (result,) = json_lines(succeeds(*command, "--truth", tmp_path / "truth.csv", "--json"))
    looked_at = result["errors"]["looked_at"]
    assert looked_at["fused"]["px"] == 4 * looked_at["fused"]["px_480x270"]
    assert looked_at["fused"]["px"] < looked_at["gaze"]["px"]
    assert all(band["samples"] for band in result["gaze_place"])
    assert "/gaze_fusion/target/fix" in fails(*command, "--target-topic", "/other")
