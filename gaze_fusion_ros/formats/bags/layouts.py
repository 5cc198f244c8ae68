"""The messages that are not part of a base install of ROS, and so not known to rosbags."""

_HEADER = "std_msgs/Header header\n"


def _constants(names: str) -> str:
    return "".join(f"uint8 {name}={number}\n" for number, name in enumerate(names.split()))


_VISION_MSGS = {  # Version 4.
    "Point2D": "float64 x\nfloat64 y",
    "Pose2D": "Point2D position\nfloat64 theta",
    "BoundingBox2D": "Pose2D center\nfloat64 size_x\nfloat64 size_y",
    "BoundingBox3D": "geometry_msgs/Pose center\ngeometry_msgs/Vector3 size",
    "ObjectHypothesis": "string class_id\nfloat64 score",
    "ObjectHypothesisWithPose": (
        "ObjectHypothesis hypothesis\ngeometry_msgs/PoseWithCovariance pose"
    ),
    "Detection2D": f"{_HEADER}ObjectHypothesisWithPose[] results\nBoundingBox2D bbox\nstring id",
    "Detection3D": f"{_HEADER}ObjectHypothesisWithPose[] results\nBoundingBox3D bbox\nstring id",
    "Detection2DArray": f"{_HEADER}Detection2D[] detections",
    "Detection3DArray": f"{_HEADER}Detection3D[] detections",
}
_GPS_FIX_NUMBERS = (
    "latitude longitude altitude track speed climb pitch roll dip time gdop pdop hdop vdop tdop "
    "err err_horz err_vert err_track err_speed err_climb err_time err_pitch err_roll err_dip"
)
_GPS_MSGS = {
    "GPSStatus": (
        f"{_HEADER}uint16 satellites_used\nint32[] satellite_used_prn\n"
        "uint16 satellites_visible\nint32[] satellite_visible_prn\nint32[] satellite_visible_z\n"
        "int32[] satellite_visible_azimuth\nint32[] satellite_visible_snr\nint16 status\n"
        "uint16 motion_source\nuint16 orientation_source\nuint16 position_source"
    ),
    "GPSFix": (
        f"{_HEADER}GPSStatus status\n"
        + "".join(f"float64 {name}\n" for name in _GPS_FIX_NUMBERS.split())
        + "float64[9] position_covariance\nuint8 position_covariance_type"
    ),
}
_VEHICLE_MSGS = {
    "VelocityReport": (
        f"{_HEADER}float32 longitudinal_velocity\nfloat32 lateral_velocity\nfloat32 heading_rate"
    ),
    "SteeringReport": "builtin_interfaces/Time stamp\nfloat32 steering_tire_angle",
    "TurnIndicatorsReport": (
        "uint8 DISABLE=1\nuint8 ENABLE_LEFT=2\nuint8 ENABLE_RIGHT=3\n"
        "builtin_interfaces/Time stamp\nuint8 report"
    ),
}
_KINEMATICS = (
    _constants("UNAVAILABLE SIGN_UNKNOWN AVAILABLE")
    + "geometry_msgs/PoseWithCovariance pose_with_covariance\n"
)
_TWIST = "geometry_msgs/TwistWithCovariance twist_with_covariance\n"
_CLASSIFIED = "float32 existence_probability\nObjectClassification[] classification\n"
_PERCEPTION_MSGS = {
    "ObjectClassification": (
        _constants(
            "UNKNOWN CAR TRUCK BUS TRAILER MOTORCYCLE BICYCLE PEDESTRIAN ANIMAL HAZARD "
            "OVER_DRIVABLE UNDER_DRIVABLE"
        )
        + "uint8 label\nfloat32 probability"
    ),
    "Shape": (
        _constants("BOUNDING_BOX CYLINDER POLYGON")
        + "uint8 type\ngeometry_msgs/Polygon footprint\ngeometry_msgs/Vector3 dimensions"
    ),
    "DetectedObjectKinematics": (
        f"{_KINEMATICS}bool has_position_covariance\nuint8 orientation_availability\n"
        f"{_TWIST}bool has_twist\nbool has_twist_covariance"
    ),
    "TrackedObjectKinematics": (
        f"{_KINEMATICS}{_TWIST}geometry_msgs/AccelWithCovariance acceleration_with_covariance\n"
        "uint8 orientation_availability\nbool is_stationary"
    ),
    "DetectedObject": f"{_CLASSIFIED}DetectedObjectKinematics kinematics\nShape shape",
    "TrackedObject": (
        f"unique_identifier_msgs/UUID object_id\n{_CLASSIFIED}"
        "TrackedObjectKinematics kinematics\nShape shape"
    ),
    "DetectedObjects": f"{_HEADER}DetectedObject[] objects",
    "TrackedObjects": f"{_HEADER}TrackedObject[] objects",
}
_PREDICTION_MSGS = {
    "PredictedPath": (
        "geometry_msgs/Pose[] path\nbuiltin_interfaces/Duration time_step\nfloat32 confidence"
    ),
    "PredictedObjectKinematics": (
        "geometry_msgs/PoseWithCovariance initial_pose_with_covariance\n"
        "geometry_msgs/TwistWithCovariance initial_twist_with_covariance\n"
        "geometry_msgs/AccelWithCovariance initial_acceleration_with_covariance\n"
        "PredictedPath[] predicted_paths"
    ),
    "PredictedObject": (
        f"unique_identifier_msgs/UUID object_id\n{_CLASSIFIED}"
        "PredictedObjectKinematics kinematics\nShape shape"
    ),
    "PredictedObjects": f"{_HEADER}PredictedObject[] objects",
}
_RADAR_MSGS = {
    "RadarTrack": (
        "uint16 NO_CLASSIFICATION=0\nuint16 STATIC=1\nuint16 DYNAMIC=2\n"
        "unique_identifier_msgs/UUID uuid\ngeometry_msgs/Point position\n"
        "geometry_msgs/Vector3 velocity\ngeometry_msgs/Vector3 acceleration\n"
        "geometry_msgs/Vector3 size\nuint16 classification\nfloat32[6] position_covariance\n"
        "float32[6] velocity_covariance\nfloat32[6] acceleration_covariance\n"
        "float32[6] size_covariance"
    ),
    "RadarTracks": f"{_HEADER}RadarTrack[] tracks",
}
_FFMPEG_PACKET = (
    f"{_HEADER}int32 width\nint32 height\nstring encoding\nuint64 pts\nuint8 flags\n"
    "bool is_bigendian\nuint8[] data"
)
_COMPRESSED_VIDEO = (
    "builtin_interfaces/Time timestamp\nstring frame_id\nuint8[] data\nstring format"
)

PACKAGES = {
    "vision_msgs": _VISION_MSGS,
    "gps_msgs": _GPS_MSGS,
    "autoware_vehicle_msgs": _VEHICLE_MSGS,
    "autoware_auto_vehicle_msgs": _VEHICLE_MSGS,
    "autoware_auto_perception_msgs": _PERCEPTION_MSGS,
    "autoware_perception_msgs": _PERCEPTION_MSGS | _PREDICTION_MSGS,
    "radar_msgs": _RADAR_MSGS,
    "ffmpeg_image_transport_msgs": {"FFMPEGPacket": _FFMPEG_PACKET},
    "foxglove_msgs": {"CompressedVideo": _COMPRESSED_VIDEO},
}
"""The `.msg` text of each message, by package and name."""
