import re
import tracemalloc

import numpy as np
import pytest

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.eye_trackers.formats import read_recording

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
        (SEMICOLONS.replace("1100", "1.100"), "utf-8"),
        (SEMICOLONS.replace("1100", "1\N{NO-BREAK SPACE}100"), "utf-8"),
        (PLAIN.replace("1100.5", '"1,100.5"'), "utf-8"),
        (PLAIN.replace(",a", ',"two\nlines"') + "\0" * 300, "utf-8"),
        (PLAIN.replace(",,,", ",1e308,1e308,"), "utf-8"),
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


def test_rows_that_are_left_out_are_reported(read):
    notes = read(PLAIN + ",10,20,d\n,10,20,e\n0.08,11").notes
    assert re.match(r"Line 5 .*1 more.* has no time_s", notes[1])
    assert re.match(r"Line 7 .* cut off", notes[2])


def test_a_spreadsheets_fifteen_digits_are_enough_even_where_they_end_in_zeros(read):
    recording = read("time_ns;x;y\n1,7E+18;10;20\n1,70000000000501E+18;10;20\n")
    assert recording.stamps_ns.tolist() == [17 * 10**17, 17 * 10**17 + 5_010_000]


def test_a_long_table_takes_little_more_memory_than_its_numbers(read):
    rows = 20_000
    text = "time_ms,x,y\n" + "".join(f"{5 * n},{n % 900}.25,540.5\n" for n in range(rows))
    tracemalloc.start()
    recording = read(text)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert recording.gaze[-1].tolist() == [199.25, 540.5]
    assert peak_bytes < 150 * rows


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
        ("time_s;x;y\n0;987;5\n1;1.234;5\n", "line 3 .*'1.234' under x may or may not"),
        ("time_s,x,y\n0,10,20\n1,left,20\n", "line 3 .*'left' under x is no number"),
        ("time_s,x,y\n0,10,20\nMean,10,20\n", "'Mean' under time_s is no time"),
        ("time_s,x,y\n0,0.4,0.6\n", "looks like shares"),
        ("time_s,x,y,confidence\n0,10,20,30\n", "reaches 30.*from 0 to 1"),
        ("time,x,y\n1,10,20\n2,10,20\n", "does not tell its unit"),
        (
            "time_ns,x,y\n" + "1.7E+18,10,20\n" * 9,
            "line 2 .*'1.7E.18' under time_ns has been rounded",
        ),
        ("time,x,y\n" + "1.7E+18,10,20\n" * 9, "rounded by a spreadsheet"),
        ("time_s,x,y\n" + "1700000000,10,20\n" * 9, "spreadsheet may have rounded"),
        ("rec_time,UTC,x,y\n00:01.0,1.7E+12,10,20\n", "under UTC has been rounded"),
        ("time_s;x;y\n0;1,060;540\n1;1,073;537\n", "about 1.06.*separators of thousands"),
        ("time_s;x;y\n0;10.5;5\n1;10,5;5\n", "line 3 .* one kind of decimal mark"),
        ("time_s x y z\n0 10 20 30\n1 20 30\n2 10 20 30\n", "Line 3 .* 3 cells for 4"),
        ('time_s,x,y,note\n0,10,20,"a\n1,10,20,b\n2,10,20,c\n', "Line 2 .* quotation"),
        ("time_s,x,y\n1e999990,10,20\n", "is no time"),
        ("time_s,x,y\n" + "".join(f"{n % 40 / 10},10,20\n" for n in range(80)), "line 42 .* back"),
        ("time_ms,x,y\n" + "".join(f"{n / 200},10,20\n" for n in range(99)), "Check the unit"),
        ("PK\x03\x04\x14", "workbook .* as CSV"),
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
