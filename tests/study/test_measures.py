import pytest

from gaze_fusion_ros.config import StudySettings
from gaze_fusion_ros.study.glances import GlanceRow
from gaze_fusion_ros.study.measures import measure

UNKNOWN = dict.fromkeys(["road_user", "road_user_class", "range_m", "ttc_s", "speed_mps"])


def glance(start_s, end_s, target, region=None, ending="moved"):
    return GlanceRow(
        start_stamp_ns=0,
        start_stamp_s=0,
        start_s=start_s,
        duration_s=end_s - start_s,
        ending=ending,
        target=target,
        region=region,
        azimuth_deg=None,
        elevation_deg=None,
        **UNKNOWN,
    )


DRIVE = (
    glance(0, 1, "road"),
    glance(1, 2, "road_user"),
    glance(2, 4.5, "region", "display"),
    glance(4.5, 6, "road", ending="lost"),
    glance(8, 8.5, "region", "display"),
    glance(8.5, 10, "road", ending="end"),
)


def measured(start_s, end_s, glances=DRIVE, **settings):
    measures = measure(glances, start_s, end_s, StudySettings(**settings), ["mirror", "display"])
    moves = {(row.from_area, row.to_area): row.transitions for row in measures.transitions}
    return {row.area: row for row in measures.areas}, {k: n for k, n in moves.items() if n}


def test_each_area_has_its_count_durations_and_share_of_the_known_time():
    areas, _ = measured(0, 10)
    display = areas["display"]
    assert (display.glances, display.total_s, display.mean_s, display.longest_s) == (2, 3, 1.5, 2.5)
    assert (display.share, display.long_glances, display.lost_s) == (3 / 8, 1, 2)
    assert (areas["mirror"].glances, areas["mirror"].mean_s) == (0, None)
    assert measured(0, 10, long_glance_s=0.4)[0]["display"].long_glances == 2


def test_a_look_at_a_road_user_stays_on_the_road_and_lost_gaze_makes_no_transition():
    areas, moves = measured(0, 10)
    assert (areas["road"].glances, areas["road"].longest_s) == (3, 2)
    assert moves == {("road", "display"): 1, ("display", "road"): 2}


def test_a_glance_across_an_edge_counts_with_its_part_inside_unless_that_is_a_sliver():
    areas, moves = measured(3, 4.53)
    assert (areas["display"].longest_s, areas["display"].cut_glances) == (1.5, 1)
    assert (areas["road"].glances, moves) == (0, {})
    assert sum(row.share for row in areas.values()) == pytest.approx(1)


def test_a_window_without_gaze_has_no_counts():
    areas, _ = measured(6.5, 7.5)
    assert {(row.glances, row.share, row.lost_s) for row in areas.values()} == {(None, None, 1)}


def test_a_region_called_road_stays_apart_from_the_road():
    areas, _ = measured(0, 2, [glance(0, 1, "road"), glance(1, 2, "region", "road")])
    assert (areas["road"].total_s, areas["road (region)"].total_s) == (1, 1)
