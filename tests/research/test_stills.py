"""Reading stills with fixations, and holding them out."""

from dataclasses import replace

import numpy as np
import pytest

from gaze_fusion_ros.config import DetectorSettings
from gaze_fusion_ros.detection.detector import Detector
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.research.attention.still_training import train_on_stills
from gaze_fusion_ros.research.attention.stills import read_fixations, stills_among, stills_of
from tests.attention_stills import peak, write_stills
from tests.formats.eye_trackers.files import neon


@pytest.fixture
def table(tmp_path):
    return write_stills(tmp_path, 5) / "fixations.csv"


def test_a_spreadsheets_copy_gives_the_same_maps(table):
    clean = [still.heat() for still in stills_of(read_fixations(table, print), "drivers")]
    text = table.read_text().replace(".jpg", "").replace(",", "; ").replace(".", ",").title()
    table.write_text(text, "utf-8-sig", newline="\r\n")
    saved = [still.heat() for still in stills_of(read_fixations(table, print), "drivers")]
    np.testing.assert_array_equal(saved, clean)


def test_a_trackers_titles_and_names_from_windows_are_understood(table):
    names = "0.jpg", "0", "0.JPG", r"C:\study\stimuli\0.jpg"
    table.write_text(
        "Image,X [px],Y [px],Duration [ms]\n" + "".join(f"{n},8,6,90\n" for n in names)
    )
    (still,) = read_fixations(table, print)
    assert (still.picture.name, still.weights.tolist()) == ("0.jpg", [90] * 4)


def test_an_eye_trackers_export_is_a_drive_although_it_has_a_table_of_fixations(table):
    (recording := table.with_name("recording")).mkdir()
    neon(recording)
    (recording / table.name).write_text("fixation id,fixation x [px],fixation y [px]\n1,5,5")
    assert (stills_among([recording]), stills_among([table.parent])) == (None, table)


def test_durations_weigh_and_fixations_off_the_picture_are_counted(table):
    rows = "0.jpg,80,60,100", "0.jpg,80,60,100", "0.jpg,240,180,900", "0.jpg,-5,9,9", "0.jpg,,9,9"
    table.write_text("\n".join(["image,x,y,duration_ms", *rows]))
    (still,) = read_fixations(table, (notes := []).append)
    assert peak(still.heat()) == pytest.approx((0.75, 0.75), abs=0.02)
    assert "2 fixations are incomplete or off" in notes[0]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("image,x,y\ngone.jpg,5,5", "names the image 'gone.jpg'"),
        ("image,x,y\n0.jpg,0.5,0.5\n0.jpg,0.2,1.03", "Give them in pixels"),
        ("image,x,y\nnight/0.jpg,5,5", "names the image 'night/0.jpg'"),
        ("image,x,y\n", "has no fixation"),
        ("image,across,y\n0.jpg,5,5", "no columns called x"),
        ("image,group,x,y\n0.jpg,pilots,5,5", "Choose one of pilots"),
    ],
)
def test_a_table_that_cannot_be_used_says_why(table, text, words):
    table.write_text(text)
    with pytest.raises(GazeFusionError, match=words):
        stills_of(read_fixations(table, print), "drivers")


def test_a_held_out_map_knows_nothing_of_its_own_fixations(table):
    stills = stills_of(read_fixations(table, print), "drivers")
    detector = Detector(DetectorSettings(model="demo", device="cpu"))
    moved = [replace(stills[0], places=stills[0].places / 3), *stills[1:]]
    before, after = (train_on_stills(each, detector).held_out_maps for each in (stills, moved))
    np.testing.assert_array_equal(before[0], after[0])
    assert not np.allclose(before[1], after[1], rtol=0.05)
