import json
from dataclasses import replace
from uuid import UUID

from gaze_fusion_ros.formats.frames_jsonl import frame_line
from gaze_fusion_ros.results import Status
from tests.formats.test_result_bag import CYCLIST, FULL

OWN_ID = "00112233-4455-6677-8899-aabbccddeeff"


def test_a_line_names_the_vehicles_own_ids_and_what_sees_each_road_user():
    listed = replace(CYCLIST, id=8, uuid=UUID(OWN_ID).bytes, sources=("camera", "radar"))
    status = Status("ok", "ok", "ok", (("objects", "lost"), ("radar", "ok")))
    by_camera = replace(CYCLIST, uuid=None, sources=("camera",))
    line = json.loads(frame_line(replace(FULL, status=status, objects=(by_camera, listed))))
    assert line["status"]["sources"] == {"objects": "lost", "radar": "ok"}
    assert [(each["uuid"], each["sources"]) for each in line["objects"]] == [
        (None, ["camera"]),
        (OWN_ID, ["camera", "radar"]),
    ]


def test_an_object_that_its_list_has_not_classified_is_given_no_class():
    line = json.loads(frame_line(replace(FULL, objects=(replace(CYCLIST, is_classified=False),))))
    assert line["objects"][0]["class"] == line["warnings"][0]["class"] == "unknown"


def test_a_warning_points():
    (warning,) = json.loads(frame_line(FULL))["warnings"]
    cue = {name: warning[name] for name in ("class", "bearing_deg", "side", "range_m")}
    assert cue == {"class": "cyclist", "bearing_deg": -17.2, "side": "right", "range_m": 12.0}
