from benchmarks.fixtures import bag_builder as build
from gaze_fusion_ros.adapters.replay import replay
from gaze_fusion_ros.display.report.output import REPORT_PAGE


def test_a_report_changes_no_result_and_does_not_outlive_its_replay(tmp_path):
    bag, out = build.write_bag(tmp_path / "bag", build.approach(looks_at_it=True)), tmp_path / "out"
    replay(bag, out, outputs=[REPORT_PAGE])
    assert "1 alert, with 1 advisory held back" in (out / "report.html").read_text(encoding="utf-8")
    frames = (out / "frames.jsonl").read_bytes()
    replay(bag, out, force=True)
    assert (out / "frames.jsonl").read_bytes() == frames
    assert not (out / "report.html").exists()
