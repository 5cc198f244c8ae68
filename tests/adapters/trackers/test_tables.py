import numpy as np
import pytest

from gaze_fusion_ros.adapters.trackers.formats import read_recording
from gaze_fusion_ros.errors import GazeFusionError

pytestmark = pytest.mark.filterwarnings("error")

PLAIN = "time_s,gaze_x,gaze_y,label\n0.02,1100.5,20,a\n0.04,,,b\n0.06,-7.25,300.75,c\n"
SEMICOLONS = PLAIN.replace(",", ";").replace(".", ",")
GAZE = [[1100.5, 20], [np.nan, np.nan], [-7.25, 300.75]]
DIKABLIS = "Dikablis Glasses 3_Field Data_Scene Cam_{}_Gaze_Gaze {}"


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", columns=()):
        (tmp_path / "table.txt").write_bytes(text.encode(encoding))
        return read_recording(tmp_path / "table.txt", columns=columns, min_confidence=0.6)

    return read


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (PLAIN, "utf-8-sig"),
        (PLAIN.replace(",", "\t").replace("\n", "\r\n"), "utf-16"),
        (PLAIN.replace("\n", "\r"), "utf-8"),
        (SEMICOLONS.replace("label", "Größe"), "cp1252"),
        (f"sep=;\nDrive 7, second lap;;;\n\n{SEMICOLONS};;;\n", "utf-8"),
        ('"' + SEMICOLONS.strip().replace(";", '","').replace("\n", '"\n"') + '"', "utf-8"),
        (PLAIN.replace("time_s,gaze_x,gaze_y", "Time (s), Gaze X [px], Gaze Y [px]"), "utf-8"),
        (PLAIN.replace(",,,", ",NaN,NA,").replace(",", " "), "utf-8"),
        (PLAIN.replace(",,,", ",0,0,").replace("-", "\N{MINUS SIGN}"), "utf-8"),
        (PLAIN.replace("label", "label,note,").replace(",,,b", ""), "utf-8"),
        (PLAIN + "0.06,,,twice\n0.08,11", "utf-8"),
        (PLAIN.replace("label", "UTC"), "utf-8"),
        ("time,x,y\n60,-7.25,300.75\n20,1100.5,20\n40,,\n", "utf-8"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, text, encoding):
    recording = read(text, encoding)
    assert recording.stamps_ns.tolist() == [20_000_000, 40_000_000, 60_000_000]
    np.testing.assert_array_equal(recording.gaze, GAZE)


def test_dlab_rows_of_other_sensors_are_no_loss_of_gaze(read):
    titles = [
        DIKABLIS.format(kind, axis) for kind in ("Processed Data", "Original") for axis in "XY"
    ]
    rows = [
        ["rec_time", "UTC", *titles],
        ["00:01:00.010", "1700000060010", "1", "1", "900.5", "500"],
        ["00:01:00.015", "1700000060015", "", "", "", ""],
        ["00:01:00.030", "1700000060030", "1", "1", "0", "0"],
    ]
    recording = read("\n".join(map("\t".join, rows)))
    assert recording.stamps_ns.tolist() == [60_010_000_000, 60_030_000_000]
    np.testing.assert_array_equal(recording.gaze, [[900.5, 500], [np.nan, np.nan]])
    assert recording.start_ns == 0
    assert recording.to_unix_ns == pytest.approx(1_700_000_000 * 10**9, abs=1000)


def test_columns_can_be_named_and_a_confidence_counts(read):
    recording = read(
        "clock,u,v,confidence\n0,10,20,1\n0.02,30,40,0.5\n", columns=["Clock", "u", "v"]
    )
    np.testing.assert_array_equal(recording.gaze, [[10, 20], [np.nan, np.nan]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time_s,x,y\n0,02,10,5,20,5\n", "Line 2 .* 6 cells for 3 columns.*semicolons"),
        ("time_s;x;y\n0;987;5\n1;1,234;5\n", "line 3 .*'1,234' under x may or may not"),
        ("time_s;x;y\n0;1.100,5;5\n", "'1.100,5' under x"),
        ("time_s,x,y\n0,10,20\n1,left,20\n", "line 3 .*'left' under x is no number"),
        ("time_s,x,y\n0,10,20\nMean,10,20\n", "'Mean' under time_s is no time"),
        ("time_s,x,y\n0,0.4,0.6\n", "looks like shares"),
        ("time_s,x,y,confidence\n0,10,20,30\n", "reaches 30.*from 0 to 1"),
        ("time,x,y\n1,10,20\n2,10,20\n", "does not tell its unit"),
        ("time_ns,x,y\n" + "1.7E+18,10,20\n" * 9, "spreadsheet may have rounded"),
        ("t,left_gaze_x,right_gaze_x\n0,1,1\n", "Several columns .*--columns"),
        ("a,b,c\n0,1,1\n", "No column .* the time: a, b, c.*--columns"),
        ("rec_time\tUTC\tDikablis Professional_Eye Data_Original_Left Eye_Pupil X\n", "no gaze"),
        ("time_s,x,y\n", "no gaze samples"),
        ("", "no table of time and gaze"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_named(read, text, message):
    with pytest.raises(GazeFusionError, match=message):
        read(text)
