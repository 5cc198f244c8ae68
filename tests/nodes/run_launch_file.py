"""Runs a launch file, as `ros2 launch` does, or as an include of Autoware's."""

import signal
import sys
from importlib.util import find_spec


def main(path, *words):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits "ignore".
    if not find_spec("launch_ros"):
        from tests.nodes import launch_stand_in

        launch_stand_in.install()
    from launch.actions import IncludeLaunchDescription
    from launch.launch_description_sources import PythonLaunchDescriptionSource
    from launch_ros.actions import SetParameter

    from launch import LaunchDescription, LaunchService

    arguments = [word.split(":=") for word in words if ":=" in word]
    numbers = [word.split("=") for word in words if ":=" not in word]
    actions = [
        *(SetParameter(name, float(number)) for name, number in numbers),
        IncludeLaunchDescription(PythonLaunchDescriptionSource(path), launch_arguments=arguments),
    ]
    service = LaunchService(noninteractive=True)
    service.include_launch_description(LaunchDescription(actions))
    return service.run()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
