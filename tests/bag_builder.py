"""Input messages, and real bags of them.

    write_bag(tmp_path / "bag", [*rig(), ("/camera/detections", detections(0.1, [("car", box)]))])

Times are seconds after `START_NS`. The camera is level, 1.5 m high and 1 m ahead of `base_link`.
"""

from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation

from gaze_fusion_ros.formats.bags.codec import standard_types

START_NS = 1_700_000_000 * 10**9
WIDTH, HEIGHT, FOCAL_PX = 640, 360, 500.0
CAMERA_FRAME = "camera_optical"
CAMERA_PLACE = (1.0, 0.0, 1.5)
OPTICAL_RPY_DEG = (-90, 0, -90)

STORE = standard_types()
ROS = SimpleNamespace(**{name.rpartition("/")[2]: kind for name, kind in STORE.types.items()})
"""Message classes by their short names."""


def stamp_ns(time_s):
    return START_NS + round(time_s * 1e9)


def header(time_s, frame):
    return ROS.Header(ROS.Time(*divmod(stamp_ns(time_s), 10**9)), frame)


def quaternion(rpy_deg):
    return ROS.Quaternion(*Rotation.from_euler("xyz", rpy_deg, degrees=True).as_quat().tolist())


def transform(parent, child, xyz=(0, 0, 0), rpy_deg=(0, 0, 0)):
    moved = ROS.Transform(ROS.Vector3(*map(float, xyz)), quaternion(rpy_deg))
    return ROS.TransformStamped(header(0, parent), child, moved)


def tf_static(*transforms):
    return ROS.TFMessage(list(transforms))


def camera_transform():
    return transform("base_link", CAMERA_FRAME, CAMERA_PLACE, OPTICAL_RPY_DEG)


def camera_info(time_s=0, width=WIDTH, height=HEIGHT, **fields):
    k = np.array([[FOCAL_PX, 0, width / 2], [0, FOCAL_PX, height / 2], [0, 0, 1]])
    info = ROS.CameraInfo(
        header(time_s, CAMERA_FRAME),
        height,
        width,
        "plumb_bob",
        d=np.zeros(5),
        k=k.ravel(),
        r=np.eye(3).ravel(),
        p=np.column_stack([k, np.zeros(3)]).ravel(),
        binning_x=0,
        binning_y=0,
        roi=ROS.RegionOfInterest(0, 0, 0, 0, do_rectify=False),
    )
    return replace(info, **fields)


def rig(width=WIDTH, height=HEIGHT):
    """Return the entries that describe the camera."""
    return [
        ("/tf_static", tf_static(camera_transform())),
        ("/camera/camera_info", camera_info(0, width, height)),
    ]


def raw_image(time_s, pixels, encoding="bgr8", **fields):
    data = np.frombuffer(pixels.tobytes(), np.uint8)
    height, width = pixels.shape[:2]
    step = len(data) // height
    image = ROS.Image(header(time_s, CAMERA_FRAME), height, width, encoding, 0, step, data)
    return replace(image, **fields)


def compressed_image(time_s, pixels=None, suffix=".jpg", **fields):
    pixels = np.full((HEIGHT, WIDTH, 3), 128, np.uint8) if pixels is None else pixels
    data = cv2.imencode(suffix, pixels)[1].ravel()
    return replace(ROS.CompressedImage(header(time_s, CAMERA_FRAME), suffix[1:], data), **fields)


def detections(time_s, boxes=(), score=0.9):
    """Return a Detection2DArray of (class, [x1, y1, x2, y2]) pairs."""
    stamped = header(time_s, CAMERA_FRAME)
    nowhere = ROS.PoseWithCovariance(_pose((0, 0, 0), (0, 0, 0)), np.zeros(36))
    classes = STORE.types
    found = [
        ROS.Detection2D(
            stamped,
            [ROS.ObjectHypothesisWithPose(ROS.ObjectHypothesis(name, score), nowhere)],
            ROS.BoundingBox2D(
                classes["vision_msgs/msg/Pose2D"](ROS.Point2D((x1 + x2) / 2, (y1 + y2) / 2), 0.0),
                x2 - x1,
                y2 - y1,
            ),
            "",
        )
        for name, (x1, y1, x2, y2) in boxes
    ]
    return ROS.Detection2DArray(stamped, found)


def box_at(forward_m, left_m, width_m=1.8, height_m=1.5):
    """Return the box of an upright rectangle that stands at this place in `base_link`."""
    scale = FOCAL_PX / (forward_m - CAMERA_PLACE[0])
    middle, bottom = WIDTH / 2 - left_m * scale, HEIGHT / 2 + CAMERA_PLACE[2] * scale
    half = width_m / 2 * scale
    return [middle - half, bottom - height_m * scale, middle + half, bottom]


def gaze(time_s, x, y, frame=CAMERA_FRAME):
    drift = 1 + 1e-12 * time_s  # A tracker that repeats one value exactly counts as stuck.
    return ROS.PointStamped(header(time_s, frame), ROS.Point(x, y * drift, 0.0))


def fix(time_s, latitude=49.0, longitude=8.4, *, status=2, variance=1e-4, frame="gnss", **fields):
    message = ROS.NavSatFix(
        header(time_s, frame),
        ROS.NavSatStatus(status, 1),
        latitude,
        longitude,
        altitude=100.0,
        position_covariance=np.diag([variance] * 3).ravel(),
        position_covariance_type=2,
    )
    return replace(message, **fields)


def imu(time_s, rpy_deg=(0, 0, 0), rates=(0, 0, 0), frame="base_link", **fields):
    known = np.eye(3).ravel() * 1e-5
    turned, turning, pull = quaternion(rpy_deg), ROS.Vector3(*rates), ROS.Vector3(0, 0, 9.81)
    message = ROS.Imu(header(time_s, frame), turned, known, turning, known, pull, known)
    return replace(message, **fields)


def twist(time_s, linear=(0, 0, 0), angular=(0, 0, 0), frame="base_link"):
    return ROS.TwistStamped(header(time_s, frame), _twist(linear, angular))


def odometry(
    time_s, xyz=(0, 0, 0), rpy_deg=(0, 0, 0), linear=(0, 0, 0), angular=(0, 0, 0), child="base_link"
):
    known = np.eye(6).ravel() * 1e-4
    return ROS.Odometry(
        header(time_s, "odom"),
        child,
        ROS.PoseWithCovariance(_pose(xyz, rpy_deg), known),
        ROS.TwistWithCovariance(_twist(linear, angular), known),
    )


def _pose(xyz, rpy_deg):
    return ROS.Pose(ROS.Point(*xyz), quaternion(rpy_deg))


def _twist(linear, angular):
    return ROS.Twist(ROS.Vector3(*linear), ROS.Vector3(*angular))


def approach(looks_at_it=False):
    """Return the entries of a drive at 10 m/s towards a car that stands 55 m ahead."""
    entries = rig()
    for tick in range(220):
        time_s = tick / 50
        box = box_at(55 - 10 * time_s, 0)
        pixel = ((box[0] + box[2]) / 2, (box[1] + box[3]) / 2) if looks_at_it else (40, 100)
        entries.append(("/gaze", gaze(time_s, *pixel)))
        entries.append(("/odometry", odometry(time_s, (10 * time_s, 0, 0), linear=(10, 0, 0))))
        if tick % 5 == 0:
            entries.append(("/camera/detections", detections(time_s, [("car", box)])))
    return entries


def serialized(message):
    return bytes(STORE.serialize_cdr(message, message.__msgtype__))


def write_bag(folder, entries, storage="mcap", compression="none"):
    """Record (topic, message) pairs in this order, a millisecond apart. Return the folder."""
    writer = rosbag2.Writer(
        folder, version=8, storage_plugin=rosbag2.StoragePlugin[storage.upper()]
    )
    writer.set_compression(
        rosbag2.CompressionMode[compression.upper()], rosbag2.CompressionFormat.ZSTD
    )
    _record(writer, entries, STORE, serialized)
    return folder


def write_ros1_bag(path, entries, compression=None, chunk_bytes=2**20):
    """Record the pairs as ROS 1 would. It has no vision_msgs. Return the path."""
    noetic = get_typestore(Stores.ROS1_NOETIC)
    noetic.register({"tf2_msgs/msg/TFMessage": STORE.fielddefs["tf2_msgs/msg/TFMessage"]})

    def in_ros1(message):
        return STORE.cdr_to_ros1(serialized(message), message.__msgtype__)

    writer = rosbag1.Writer(path)
    writer.chunk_threshold = chunk_bytes
    if compression:
        writer.set_compression(writer.CompressionFormat[compression.upper()])
    _record(writer, entries, noetic, in_ros1)
    return path


def _record(writer, entries, store, serialize):
    connections = {}
    with writer:
        for number, (topic, message) in enumerate(entries):
            if topic not in connections:
                connections[topic] = writer.add_connection(
                    topic, message.__msgtype__, typestore=store
                )
            writer.write(connections[topic], START_NS + number * 10**6, serialize(message))
