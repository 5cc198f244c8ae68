import numpy as np
import pytest
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from gaze_fusion_ros.formats.bags.bag import Bag
from gaze_fusion_ros.formats.bags.writer import mcap_writer
from gaze_fusion_ros.formats.ros.outputs import Parts

FIRST_LAYOUTS = {
    "InputStatus": "std_msgs/Header header\nuint8 gaze\nuint8 ego",
    "EgoState": "std_msgs/Header header\ngeometry_msgs/Pose pose\nfloat64[2] velocity_mps\n"
    "float64 yaw_rate_rps\nfloat64 acceleration_mps2",
}


@pytest.mark.parametrize("name", FIRST_LAYOUTS)
def test_a_result_bag_from_before_the_camera_status_is_read_whole(tmp_path, name):
    kind, store = f"gaze_fusion_msgs/msg/{name}", get_typestore(Stores.ROS2_HUMBLE)
    store.register(get_types_from_msg(FIRST_LAYOUTS[name], kind))
    parts = Parts(store.types, np.asarray)
    values = (1, 2) if name == "InputStatus" else (parts.pose(), np.zeros(2), 0.1, 0.2)
    data = store.serialize_cdr(store.types[kind](parts.header(5, "base_link"), *values), kind)
    with mcap_writer(tmp_path / "bag") as writer:
        writer.write(writer.add_connection("/result", kind, typestore=store), 5, data)
    with Bag(tmp_path / "bag") as bag:
        assert [message.header.stamp.nanosec for message in bag.messages("/result")] == [5]
