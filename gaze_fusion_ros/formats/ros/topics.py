"""The names of topics and message types that several modules share, and what a name tells."""

import re
from collections.abc import Mapping

OUTPUT_NAMESPACE = "/gaze_fusion/"
PUPILS = f"{OUTPUT_NAMESPACE}pupils"
"""The pupil node's output, and so the only one of ours that is taken unasked."""

RAW_IMAGE_TYPE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE_TYPE = "sensor_msgs/msg/CompressedImage"
IMAGE_TYPES = (RAW_IMAGE_TYPE, COMPRESSED_IMAGE_TYPE)
VIDEO_TYPES = ("ffmpeg_image_transport_msgs/msg/FFMPEGPacket", "foxglove_msgs/msg/CompressedVideo")
PICTURE_TYPES = (*IMAGE_TYPES, *VIDEO_TYPES)
"""What a road camera may send for the detector."""
CAMERA_INFO_TYPE = "sensor_msgs/msg/CameraInfo"
DETECTIONS_TYPE = "vision_msgs/msg/Detection2DArray"
GAZE_SAMPLE_TYPE = "gaze_fusion_msgs/msg/GazeSample"
POINT_TYPE = "geometry_msgs/msg/PointStamped"
PUPIL_TYPE = "gaze_fusion_msgs/msg/Pupil"
TRANSFORMS_TYPE = "tf2_msgs/msg/TFMessage"
TWIST_TYPES = ("geometry_msgs/msg/TwistStamped", "geometry_msgs/msg/TwistWithCovarianceStamped")
GPS_FIX_TYPES = ("gps_msgs/msg/GPSFix", "gps_common/msg/GPSFix")  # The second is ROS 1's.
VELOCITY_REPORT_TYPES, STEERING_TYPES, TURN_SIGNAL_TYPES = (
    (f"autoware_vehicle_msgs/msg/{name}", f"autoware_auto_vehicle_msgs/msg/{name}")
    for name in ("VelocityReport", "SteeringReport", "TurnIndicatorsReport")
)
DETECTIONS_3D_TYPE = "vision_msgs/msg/Detection3DArray"
TRACKED_OBJECTS_TYPES, DETECTED_OBJECTS_TYPES = (
    (f"autoware_perception_msgs/msg/{name}", f"autoware_auto_perception_msgs/msg/{name}")
    for name in ("TrackedObjects", "DetectedObjects")
)
RADAR_TRACKS_TYPE = "radar_msgs/msg/RadarTracks"
_WARNINGS_TYPE = "gaze_fusion_msgs/msg/DriverWarningArray"
# Those of our outputs whose types an input may have.
_OUTPUT = re.compile(
    r"(.*?)/(?:(?:camera\d/)?detections(?:_rect)?|odometry|overlay/compressed|predicted_attention)"
)
_TRANSPORT = re.compile("/(compressed|ffmpeg|foxglove)$")


def whole_words(words: str) -> re.Pattern[str]:
    """Match whole words of a topic's name, so that `eye0` is an eye and `fisheye` is not."""
    return re.compile(rf"(?<![a-z])({words})(?![a-z])", re.IGNORECASE)


_DEBUG = whole_words("debug|dbg|annotated|overlay|viz|visuali[sz]ation")
_RECTIFIED = whole_words("rect|rectified|undistorted")


def is_static(topic: str, kind: str) -> bool:
    """Tell whether a topic holds static transforms."""
    return kind == TRANSFORMS_TYPE and topic.endswith("tf_static")


def is_moving(topic: str, kind: str) -> bool:
    """Tell whether a topic holds the transforms that change."""
    return kind == TRANSFORMS_TYPE and topic.rpartition("/")[2] == "tf"


def is_ours(topic: str, types: Mapping[str, str]) -> bool:
    """Tell whether our node has published it. In another namespace, its warnings show that."""
    output = _OUTPUT.fullmatch(topic)
    return OUTPUT_NAMESPACE in topic or bool(
        output and types.get(f"{output[1]}/warnings") == _WARNINGS_TYPE
    )


def is_rectified(topic: str) -> bool:
    """Tell from a camera topic's name whether the lens distortion is already taken out."""
    return bool(_RECTIFIED.search(topic))


def is_debug(topic: str) -> bool:
    """Tell from its name whether a topic is there for people to look at."""
    return bool(_DEBUG.search(topic))


def raw_topic(topic: str) -> str:
    """Return the name of a compressed topic's raw twin. Any other name stays as it is."""
    return _TRANSPORT.sub("", topic)


def are_twins(topic: str, other: str) -> bool:
    """Tell whether two topics are the same but for compression."""
    return raw_topic(topic) == raw_topic(other)
