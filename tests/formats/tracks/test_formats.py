import os
import time
from datetime import datetime, timedelta, timezone
from functools import reduce

import numpy as np
import pytest

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.tracks.formats import read_track
from gaze_fusion_ros.samples import GroundVelocity, Twist
from gaze_fusion_ros.support.limits import GPX_BYTES

START = datetime(2024, 5, 1, 23, 59, 58, tzinfo=timezone.utc)
NORTH_DEG = 10 / 111_212  # 10 m at this latitude.
POINTS = [(START + timedelta(seconds=n), 48.5 + n * NORTH_DEG) for n in range(5)]
IN_BERLIN = timezone(timedelta(hours=2))


def gpx(points=POINTS, zone=timezone.utc):
    rows = "".join(
        f'<trkpt lat="{north}" lon="-9"><time>{at.astimezone(zone).isoformat()}</time></trkpt>'
        for at, north in points
    )
    return f'<?xml version="1.0"?><gpx version="1.1"><trk><trkseg>{rows}</trkseg></trk></gpx>'


def nmea(form):
    bodies = [form.format(at, f"48{(north - 48) * 60:08.5f},N,00900.0,W") for at, north in POINTS]
    return "".join(f"[17]${b}*{reduce(int.__xor__, b.encode()):02X}\r\n" for b in bodies)


def table(header, row):
    return "\n".join([header, *(row(n, at, north) for n, (at, north) in enumerate(POINTS))])


RMC = nmea("GNRMC,{0:%H%M%S}.00,A,{1},19.438,0.0,{0:%d%m%y},,,A")
DATED = {
    "gpx": gpx(),
    "gpx with a zone": gpx(zone=IN_BERLIN),
    "gpx without one": gpx().replace("+00:00", ""),
    "rmc": RMC,
    "iso": table("Time,Lat,Lon", lambda _, t, y: f"{t.astimezone(IN_BERLIN).isoformat()},{y},-9"),
    "unix ms": table("timestamp,Speed (mph)", lambda _, t, __: f"{t.timestamp() * 1e3:.0f},22.37"),
    "unit by positions": table("time,lat,lng,speed", lambda _, t, y: f"{t:%F %T},{y},-9,36"),
    "date and time": table("Date,Time,speed_kmh", lambda _, t, __: f"{t:%F},{t:%T},36"),
}
UNDATED = {
    "gga": nmea("GPGGA,{0:%H%M%S}.00,{1},1,08,0.9,545.4,M,46.9,M,,"),
    "spreadsheet": table("Time [s];Speed [km/h]", lambda n, *_: f"{n},0;36,0"),
    "over midnight": table("time,speed_mps", lambda _, t, __: f"{t:%T},10"),
    "a spreadsheet's dates": table(
        "time,speed_mps", lambda _, t, __: f"{t:%m/%d/%Y %I:%M:%S %p},10"
    ),
}


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "log").write_text(text, encoding=encoding)
    return read_track(tmp_path / "log")


@pytest.fixture
def in_tokyo(monkeypatch):
    monkeypatch.setenv("TZ", "JST-9")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


@pytest.mark.usefixtures("in_tokyo")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("name", DATED | UNDATED)
def test_every_form_gives_the_same_drive_in_any_time_zone(tmp_path, name, encoding):
    track = read(tmp_path, (DATED | UNDATED)[name], encoding)
    assert track.times_s.tolist() == [0, 1, 2, 3, 4]
    assert track.speed_mps(track.times_s) == pytest.approx([10] * 5, abs=0.05)
    assert track.is_dated == (name in DATED)
    assert not track.is_dated or track.stamps_ns[0] == START.timestamp() * 10**9


def test_a_damaged_sentence_is_left_out_and_counted(tmp_path):
    track = read(tmp_path, RMC.replace("19.438", "91.999", 1))
    assert len(track.stamps_ns) == 4
    assert "1 sentences" in track.losses[0]


def test_speeds_are_filled_in_between_points_but_not_through_a_tunnel(tmp_path):
    track = read(tmp_path, "time_s,speed_mps\n0,10\n2,12\n30,5\n31,5\n")
    samples = list(track.samples(10**9, range(1, 10**12)))
    assert {type(each) for each in samples} == {Twist}
    speeds = {each.stamp_ns / 1e9 - 1: each.linear_mps[0] for each in samples}
    assert speeds[1] == 11
    assert not [time_s for time_s in speeds if 2 < time_s < 30]


def test_positions_give_a_velocity_east_and_north(tmp_path):
    samples = read(tmp_path, gpx()).samples(0, range(2**62))
    found = [each.east_north_mps for each in samples if isinstance(each, GroundVelocity)]
    np.testing.assert_allclose(found, [(0, 10)] * 41, atol=0.05)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time_s,speed\n0,36\n1,36\n", "unit of speed. Call the column speed_kmh"),
        ("time,speed_kmh\n0,36\n100,36\n200,36\n", "unit of time. Call the column time_s"),
        ("time,speed_kmh\n45413.5,36\n45413.500012,36\n", "unit of time"),
        ("time_s,speed_kmh\n0,9\n1,9\n2,9\n0,9\n1,9\n", "start again"),
        ("time_s,lat,lon\n0,4830.1,900.1\n1,4830.2,900.1\n", "decimal degrees"),
        ("time,lat,speed\n0,48.5,36\n1,48.6,36\n2,48.7,36\n", "unit of speed"),
        ("timestamp,speed_kmh\n1e308,36\n1714607999000,36\n", "unit of timestamp"),
        ("a,b\n1,2\n", "Its columns are a, b"),
        ("", "no GPX or NMEA file"),
        ("time_s,speed_kmh\n", "no timed positions"),
        (gpx()[:-30], "damaged"),
        (gpx().replace("+00:00", "+99:00"), "damaged"),
        (gpx().replace("time>", "name>"), "5 points .* have no time"),
        (RMC.replace(",A,48", ",V,48"), "no timed positions"),
    ],
    ids=lambda text: text[:20],
)
def test_what_is_ambiguous_or_unusable_is_refused_with_the_remedy(tmp_path, text, message):
    with pytest.raises(GazeFusionError, match=message):
        read(tmp_path, text)


def velocities(track):
    found = [each for each in track.samples(0, range(2**62)) if isinstance(each, GroundVelocity)]
    return np.array([each.east_north_mps for each in found])


def test_a_fix_that_a_faster_logger_repeats_is_no_standstill(tmp_path):
    rows = (f"{n / 10},{48.5 + n // 10 * NORTH_DEG},-9" for n in range(100))
    found = velocities(read(tmp_path, "\n".join(["time_s,lat,lon", *rows])))
    np.testing.assert_allclose(found, [(0, 10)] * 91, atol=0.05)


def test_a_vehicle_that_stops_and_goes_on_stands_between_and_does_not_turn(tmp_path):
    places = 0, 5, 10, 10, 10, 10, 15, 20
    rows = (f"{5 * n},{48.5 - each * NORTH_DEG},-9" for n, each in enumerate(places))
    track = read(tmp_path, "\n".join(["time_s,lat,lon", *rows]))
    assert track.speed_mps(np.array([2, 20, 33])) == pytest.approx([10, 0, 10], abs=0.05)
    assert abs(velocities(track)[:, 0]).max() < 0.01


def test_a_speedometer_goes_on_where_the_positions_stop(tmp_path):
    rows = (f"{n},36," + f"{48.5 + n * NORTH_DEG},-9" * (not 3 < n < 20) for n in range(24))
    track = read(tmp_path, "\n".join(["time_s,speed_kmh,lat,lon", *rows]))
    in_tunnel = list(track.samples(0, range(5 * 10**9, 18 * 10**9)))
    assert [each.linear_mps[0] for each in in_tunnel] == [10] * 130


@pytest.mark.parametrize("year", ["0001", "1970", "2004", "3024"])
@pytest.mark.parametrize("name", ["gpx", "iso"])
def test_a_point_from_a_clock_that_was_not_set_is_left_out_and_counted(tmp_path, name, year):
    track = read(tmp_path, DATED[name].replace("2024", year, 1))
    assert (track.times_s.tolist(), track.is_dated) == ([0, 1, 2, 3], True)
    assert "1 points" in track.losses[0]


def test_a_latitude_without_its_longitude_is_no_position(tmp_path):
    track = read(tmp_path, DATED["unit by positions"].replace(",-9,", ",,", 1))
    assert np.isnan(track.latitudes_deg).tolist() == [True, False, False, False, False]


def test_a_gpx_file_over_the_limit_is_refused_before_it_is_parsed(tmp_path):
    (tmp_path / "long.gpx").write_text(gpx())
    os.truncate(tmp_path / "long.gpx", GPX_BYTES + 1)
    with pytest.raises(GazeFusionError, match=r"over 64 MiB\. Export only this drive"):
        read_track(tmp_path / "long.gpx")


def test_entities_that_would_fill_the_memory_are_refused(tmp_path):
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    text = gpx().replace("<gpx", f'<!DOCTYPE gpx [<!ENTITY e0 "x">{entities}]><gpx')
    with pytest.raises(GazeFusionError, match="damaged"):
        read(tmp_path, text.replace("<trk>", "<trk><name>&e10;</name>"))
