import pytest

from gaze_fusion_ros.config import Settings, TopicSettings
from gaze_fusion_ros.formats.ros.roles import find_roles
from gaze_fusion_ros.formats.ros.topics import is_rectified

RAW = "sensor_msgs/msg/Image"
JPEG = "sensor_msgs/msg/CompressedImage"
INFO = "sensor_msgs/msg/CameraInfo"
BOXES = "vision_msgs/msg/Detection2DArray"
TWIST = "geometry_msgs/msg/TwistStamped"
POINT = "geometry_msgs/msg/PointStamped"
TWO_CAMERAS = {
    "/front/image_raw": RAW,
    "/front/camera_info": INFO,
    "/rear/image_raw/compressed": JPEG,
    "/rear/camera_info": INFO,
}


def roles(topics, **wishes):
    return find_roles(topics.items(), Settings(topics=TopicSettings(**wishes)))


@pytest.mark.parametrize(
    "other",
    [
        {"/fisheye/image/compressed": JPEG},
        {"/pupil/eye0/image": RAW, "/glasses/Scene_camera": JPEG},
        {"/stereo/depth/image": RAW, "/fisheye/image/compressedDepth": JPEG},
        {"/gaze_fusion/overlay": RAW, "/gaze_fusion/detections": BOXES},
    ],
)
def test_twins_glasses_depth_and_our_outputs_are_no_second_camera(other):
    found = roles({"/fisheye/image": RAW, **other})
    assert (found.topics["camera"], found.problems) == ("/fisheye/image", {})


def test_the_glasses_cameras_get_their_own_roles():
    found = roles({"/eye_tracker/scene": RAW, "/eye_tracker/left": RAW})
    assert (found.of("/eye_tracker/scene"), found.of("/eye_tracker/left")) == ("scene", "eye")
    assert found.problems["camera"].startswith("There is no road camera. Choose among /eye_")


@pytest.mark.parametrize(
    ("first", "second"),
    [("/pupil/eye0/image", "/pupil/eye1/image"), ("/eye/right", "/eye/left"), ("/eye_2", "/eye_1")],
)
def test_each_eye_is_known_by_its_name_alone(first, second):
    assert roles({first: RAW}).topics == {"eye0": first}
    assert roles({second: RAW}).topics == {"eye1": second}


def test_two_cameras_are_listed_with_the_setting_that_chooses():
    assert roles(TWO_CAMERAS).problems == {
        "camera": "Several topics could be the camera: /front/image_raw, "
        "/rear/image_raw/compressed. Choose one with --set topics.camera=TOPIC. "
        "To use the others too, name them in topics.camera2, camera3 and camera4."
    }


@pytest.mark.parametrize("wish", ["/rear/image_raw/compressed", "rear/image_raw"])
def test_the_chosen_camera_brings_its_own_camera_info(wish):
    assert roles(TWO_CAMERAS, camera=wish).topics == {
        "camera": "/rear/image_raw/compressed",
        "camera_info": "/rear/camera_info",
    }


def test_another_cameras_info_is_never_borrowed():
    found = roles({**TWO_CAMERAS, "/side/image": RAW}, camera="/side/image")
    assert found.topics == {"camera": "/side/image"}


def test_our_own_detections_are_taken_when_asked_for_with_the_road_cameras_info():
    topics = {
        "/gaze_fusion/detections": BOXES,
        "/front/image_raw": RAW,
        "/front/camera_info": INFO,
        "/scene/camera_info": INFO,
    }
    assert roles(topics, camera="/gaze_fusion/detections").topics == {
        "camera": "/gaze_fusion/detections",
        "camera_info": "/front/camera_info",
    }


def test_commands_and_clicks_are_not_measurements():
    found = roles({"/image": RAW, "/cmd_vel": TWIST, "/speed": TWIST, "/clicked_point": POINT})
    assert found.topics == {"camera": "/image", "twist": "/speed"}


def test_a_chosen_topic_with_no_other_to_take_its_place_can_be_switched_off():
    problem = roles({"/image": RAW}, twist="/speed").problems["twist"]
    assert problem.endswith("has messages. Provide it, or set topics.twist to none.")


def test_none_switches_an_input_off():
    found = roles({"/image": RAW, "/a": TWIST, "/b": TWIST}, twist="none")
    assert (found.topics, found.problems) == ({"camera": "/image"}, {})


@pytest.mark.parametrize("wish", ["/gase", "/image"])
def test_a_chosen_topic_that_is_absent_or_of_another_type_is_a_problem(wish):
    problem = roles({"/image": RAW, "/gaze": POINT}, gaze=wish).problems["gaze"]
    assert problem.startswith(f"topics.gaze is {wish}, but no PointStamped or GazeSample")
    assert "among /gaze " in problem


def test_only_a_whole_word_marks_a_rectified_topic():
    assert is_rectified("/front/image_rect_color/compressed")
    assert not is_rectified("/direct/image_raw")


@pytest.mark.parametrize("word", ["bird_eye", "scene"])
def test_cameras_that_only_sound_like_glasses_are_no_problem(word):
    topics = {"/front/image": RAW, f"/{word}/near": RAW, f"/{word}/far": RAW}
    assert roles(topics).problems == {}
    assert roles(topics | {"/scene/image": RAW, "/gaze": POINT}).problems


FIX, GPS = "sensor_msgs/msg/NavSatFix", "gps_msgs/msg/GPSFix"
IMU, ODOMETRY = "sensor_msgs/msg/Imu", "nav_msgs/msg/Odometry"
VAGUE_TWIST = "geometry_msgs/msg/TwistWithCovarianceStamped"
REPORT = "autoware_vehicle_msgs/msg/VelocityReport"


@pytest.mark.parametrize(
    ("topics", "right"),
    [
        (
            {"/fix": FIX, "/vel": TWIST, "/can/vel": TWIST},
            {"fix": "/fix", "velocity": "/vel", "twist": "/can/vel"},
        ),
        (
            {"/fix": FIX, "/ublox/fix_velocity": VAGUE_TWIST, "/wheels": TWIST},
            {"fix": "/fix", "velocity": "/ublox/fix_velocity", "twist": "/wheels"},
        ),
        (
            {"/n/fix": FIX, "/n/gps": GPS, "/n/imu/data": IMU, "/n/imu/data_raw": IMU}
            | {"/n/odom": ODOMETRY, "/n/odom_origin": ODOMETRY},
            {"fix": "/n/fix", "velocity": "/n/gps", "imu": "/n/imu/data", "odometry": "/n/odom"},
        ),
        ({"/gps": GPS}, {"fix": "/gps"}),
        ({"/camera/imu": IMU, "/imu/data_raw": IMU}, {"imu": "/imu/data_raw"}),
        ({"/camera/accel/sample": IMU, "/camera/gyro/sample": IMU}, {"imu": "/camera/gyro/sample"}),
        ({"/status": REPORT, "/a": TWIST, "/b": VAGUE_TWIST}, {"twist": "/status"}),
        ({"/status": REPORT, "/a": TWIST}, {"twist": "/a"}),
        ({"/lanes/debug/image": RAW, "/yolo/dbg_image": RAW}, {}),
        ({"/control/debug/lookahead_point": POINT}, {}),
        ({"/tobii/gaze2d": POINT, "/centroid": POINT}, {"gaze": "/tobii/gaze2d"}),
        ({"/tracker/point": POINT, "/planning/point": POINT}, {"gaze": "/tracker/point"}),
    ],
)
def test_drivers_default_topics_need_no_settings(topics, right):
    found = roles({"/image": RAW, **topics})
    assert (found.topics, found.problems) == ({"camera": "/image", **right}, {})


def test_the_velocity_of_another_vehicles_receiver_is_not_taken():
    topics = {
        "/image": RAW,
        "/own/fix": FIX,
        "/lead/fix": FIX,
        "/lead/vel": TWIST,
        "/lead/gps": GPS,
    }
    assert roles(topics, fix="/own/fix").topics == {"camera": "/image", "fix": "/own/fix"}


@pytest.mark.parametrize("wish", ["none", "/vel"])
def test_what_the_settings_say_of_the_twist_is_not_undone_by_the_velocity(wish):
    assert "velocity" not in roles({"/fix": FIX, "/vel": TWIST}, twist=wish).topics
