"""The vehicle's nodes on a recorded drive, in simulated time. They end when the bag does.

ros2 launch gaze_fusion_ros bag.launch.py bag:=drive/ rviz:=true

Every argument of vehicle.launch.py applies too.
"""

from pathlib import Path

from launch.actions import DeclareLaunchArgument, ExecuteProcess, IncludeLaunchDescription, Shutdown
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration

from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    """Describe what to start."""
    vehicle = PythonLaunchDescriptionSource(str(Path(__file__).with_name("vehicle.launch.py")))
    bag, rate = LaunchConfiguration("bag"), LaunchConfiguration("rate")
    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", description="A rosbag2 folder or file, or a ROS 1 bag."),
            DeclareLaunchArgument("rate", default_value="1", description="2 plays twice as fast."),
            IncludeLaunchDescription(vehicle, launch_arguments={"use_sim_time": "true"}.items()),
            ExecuteProcess(
                cmd=["gaze-fusion", "play", bag, "--rate", rate, "--clock"],
                output="both",
                on_exit=Shutdown(),
            ),
        ]
    )
