"""rosbags is the oracle: what it reads from a packed message, it writes as the same bytes."""

from dataclasses import replace

import numpy as np
import pytest

from gaze_fusion_ros.config import Settings, VehicleSettings
from gaze_fusion_ros.formats.bags.codec import standard_types
from gaze_fusion_ros.formats.ros.outputs import AWARENESS, ROAD_USERS, OutputConverter, bag_parts
from gaze_fusion_ros.formats.ros.standard_outputs import PREDICTED_OBJECTS, AutowareConverter
from gaze_fusion_ros.geometry.rotations import Rigid
from gaze_fusion_ros.live.publishers import LIVE_TYPES
from tests.formats.test_result_bag import CYCLIST, FULL


@pytest.mark.parametrize("count", [0, 1, 3])
@pytest.mark.parametrize("frame", ["map", "odom", "base_link", "chassis_link"])
def test_the_padding_is_right_wherever_the_list_begins(frame, count):
    users = tuple(replace(CYCLIST, id=n, position_m=np.array([n, 0.5])) for n in range(count))
    result, store = replace(FULL, objects=users, warnings=()), standard_types()
    ours = OutputConverter(bag_parts(), Settings(vehicle=VehicleSettings(base_frame=frame)))
    for topic, data in {
        ROAD_USERS: dict(ours.others(result, ""))[ROAD_USERS],
        AWARENESS: ours.awareness(result),
        PREDICTED_OBJECTS: AutowareConverter(frame, bytes(8)).convert(result, Rigid.identity()),
    }.items():
        message = store.deserialize_cdr(data, LIVE_TYPES[topic])
        assert bytes(store.serialize_cdr(message, LIVE_TYPES[topic])) == data
        assert len(message.road_users if topic == ROAD_USERS else message.objects) == count
