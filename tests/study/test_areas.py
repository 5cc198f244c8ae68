import json
import shutil

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from benchmarks.fixtures import bag_builder as build
from gaze_fusion_ros.adapters.replay import replay
from gaze_fusion_ros.adapters.settings_file import load_settings
from gaze_fusion_ros.cli.commands import app
from gaze_fusion_ros.display.areas import find_areas
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.geometry.angles import angle_to_bounds, unit_vector
from gaze_fusion_ros.simulation.bag import write_drive_bag
from gaze_fusion_ros.simulation.drive import drive_through
from gaze_fusion_ros.simulation.driver import NOBODY, Glances
from gaze_fusion_ros.simulation.scenarios import SCENARIOS
from gaze_fusion_ros.simulation.vehicle import CAMERA
from gaze_fusion_ros.study.areas import areas_of
from gaze_fusion_ros.study.tables import read_glances
from tests.formats.video.test_road_camera import write_clip

AHEAD, MIRROR, RADIO, ONCE = (0, -6), (42, -8), (-18, -24), (-45, 25)
LOOKS_DEG = [AHEAD, MIRROR, AHEAD, RADIO] * 3 + [AHEAD, ONCE, AHEAD]


def looks(scene, _vehicle, rng):
    times_s = np.arange(0, scene.duration_s, 1 / 60)
    spots_deg = LOOKS_DEG + rng.normal(0, 1, (len(LOOKS_DEG), 2))
    angles = np.radians(spots_deg[(times_s / scene.duration_s * len(LOOKS_DEG)).astype(int)])
    angles += rng.normal(0, 0.003, angles.shape)
    pixels = CAMERA.pixels(np.array([unit_vector(*row) for row in angles]))
    return Glances(times_s, pixels, np.full(len(times_s), NOBODY), angles)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("areas")
    write_drive_bag(drive_through(SCENARIOS["stopped-lead"], 0, looks), folder / "bag")
    replay(folder / "bag", folder / "replays/one", load_settings(None, ["vehicle.width_m=1.9"]))
    return folder


def areas(*arguments):
    return CliRunner().invoke(app, ["areas", *map(str, arguments)], catch_exceptions=False).output


def test_clusters_away_from_the_road_become_settings_that_count_their_glances(folder, tmp_path):
    areas(folder / "replays", "--out", tmp_path)
    settings = load_settings(tmp_path / "areas.yaml", None)
    assert settings.vehicle.width_m == 1.9
    bounds = np.array([area.bounds_deg for area in areas_of(settings.gaze)])
    inside = angle_to_bounds(np.array([AHEAD, MIRROR, RADIO, ONCE])[:, None], bounds) == 0
    assert (len(bounds), inside.sum(axis=1).tolist()) == (2, [0, 1, 1, 0])

    replay(folder / "bag", tmp_path / "again", settings)
    regions = [row.region for row in read_glances(tmp_path / "again") if row.region]
    assert sorted(regions) == ["area 1"] * 3 + ["area 2"] * 3


def test_an_edited_file_is_drawn_again_and_never_overwritten(folder, tmp_path):
    areas(folder / "replays", "--out", tmp_path)
    file, before = tmp_path / "areas.yaml", cv2.imread(str(tmp_path / "areas.png"))
    file.write_text(edited := file.read_text().replace("area 1", "mine"))
    printed = areas(folder / "replays", "--out", tmp_path, "--config", file)
    assert "mine" in printed
    assert "Proposed" not in printed
    assert (cv2.imread(str(tmp_path / "areas.png")) != before).any()
    with pytest.raises(GazeFusionError, match=r"areas\.yaml"):
        areas(folder / "replays", "--out", tmp_path, "--force")
    assert file.read_text() == edited


def test_a_replay_whose_recording_is_gone_still_gives_its_areas(folder, tmp_path):
    summary = shutil.copytree(folder / "replays/one", tmp_path / "one") / "summary.json"
    summary.write_text(summary.read_text().replace(str(folder), str(tmp_path)))
    assert len(find_areas([summary.parent]).proposed) == 2


def test_the_picture_is_never_from_the_part_that_was_cut_off(folder, tmp_path):
    def png(greys, start_s):
        pictures = (np.full((build.HEIGHT, build.WIDTH, 3), grey, np.uint8) for grey in greys)
        images = [("/camera/image", build.raw_image(n / 10, p)) for n, p in enumerate(pictures)]
        bag = build.write_bag(tmp_path / f"bag{greys[0]}-{start_s}", [*build.rig(), *images])
        path = shutil.copytree(folder / "replays/one", tmp_path / "one", dirs_exist_ok=True)
        summary = json.loads((path / "summary.json").read_text())
        (path / "summary.json").write_text(
            json.dumps(summary | {"bag": str(bag), "start_s": start_s})
        )
        return find_areas([path]).png

    assert png([250, 90, 90], 0.1) == png([90, 90, 90], 0) != png([250, 90, 90], 0)


def test_a_blurred_replay_keeps_the_cameras_picture_out(folder, tmp_path):
    def png(blur, *, outline=False):
        path = shutil.copytree(folder / "replays/one", tmp_path / "one", dirs_exist_ok=True)
        summary = json.loads((path / "summary.json").read_text())
        summary["bag"], summary["settings"]["outputs"]["blur"] = str(clip), blur
        (path / "summary.json").write_text(json.dumps(summary))
        return find_areas([path], outline=outline).png

    clip = write_clip(tmp_path / "clip.mp4", [0, 33])
    assert png(blur=True) == png(blur=False, outline=True) != png(blur=False)


def test_a_folder_without_a_replay_is_refused(tmp_path):
    with pytest.raises(GazeFusionError, match="holds no replay"):
        areas(tmp_path, "--out", tmp_path / "out")
