"""RViz with our layout. It may run on another computer than the nodes.

ros2 launch gaze_fusion_ros rviz.launch.py
"""

from pathlib import Path

from launch.actions import DeclareLaunchArgument
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from launch import LaunchDescription

LAYOUT = Path(__file__).parents[1] / "config" / "gaze_fusion.rviz"
TOPICS = "markers", "overlay/compressed"


def generate_launch_description() -> LaunchDescription:
    """Describe what to start."""
    return LaunchDescription(
        [
            DeclareLaunchArgument(
                "base_frame", default_value="base_link", description="As in vehicle.base_frame."
            ),
            DeclareLaunchArgument(
                "use_sim_time", default_value="false", description="Follow the time on /clock."
            ),
            DeclareLaunchArgument(
                "namespace", default_value="gaze_fusion", description="That of the nodes to show."
            ),
            Node(
                package="rviz2",
                executable="rviz2",
                arguments=["-d", str(LAYOUT), "-f", LaunchConfiguration("base_frame")],
                parameters=[{"use_sim_time": LaunchConfiguration("use_sim_time")}],
                remappings=[
                    (f"/gaze_fusion/{topic}", [LaunchConfiguration("namespace"), f"/{topic}"])
                    for topic in TOPICS
                ],
            ),
        ]
    )
