"""The vehicle's nodes, each in a process of its own.

ros2 launch gaze_fusion_ros vehicle.launch.py config:=car.yaml record:=drives
"""

from pathlib import Path

from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, OpaqueFunction
from launch.conditions import IfCondition
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchContext, LaunchDescription

ARGUMENTS = {
    "config": ("", "A settings file, as `gaze-fusion settings` prints it."),
    "mode": ("", "gaze-aware, gaze-blind or shadow, in place of the file's warnings.mode."),
    "record": ("", "A folder in which the drive is recorded."),
    "page": ("", "true serves the page in the car, in place of the file's page.enabled."),
    "namespace": ("gaze_fusion", "Of the nodes, their topics and their diagnostics."),
    "tones": ("true", "Start the tone node."),
    "pupil_core": ("false", "Start the bridge to Pupil Capture."),
    "rviz": ("false", "Start RViz."),
    "use_sim_time": ("false", "Stamp diagnostics with the time on /clock."),
}
SETTINGS = {
    "mode": ("warnings.mode", str),
    "record": ("recording.folder", str),
    "page": ("page.enabled", bool),
    "use_sim_time": ("use_sim_time", bool),
}


def nodes(context: LaunchContext) -> list[Node]:
    """Return the nodes. An argument that is left empty does not overrule the file."""
    given = {name: LaunchConfiguration(name).perform(context) for name in ARGUMENTS}
    config = Path(given["config"]).expanduser()
    if given["config"] and not config.is_file():
        # launch_ros would only warn, and the vehicle would drive on the defaults.
        raise FileNotFoundError(f"there is no settings file {config}")
    overrides = {
        key: ParameterValue(LaunchConfiguration(name), value_type=kind)
        for name, (key, kind) in SETTINGS.items()
        if given[name]
    }
    shared = {
        "parameters": [config, overrides] if given["config"] else [overrides],
        "namespace": given["namespace"],
        "output": "both",
    }
    return [
        Node(executable="gaze-fusion-perception", **shared),
        Node(executable="gaze-fusion-pupils", **shared),
        Node(
            executable="gaze-fusion-pupil-core",
            condition=IfCondition(given["pupil_core"]),
            **shared,
        ),
        Node(executable="gaze-fusion-tones", condition=IfCondition(given["tones"]), **shared),
    ]


def generate_launch_description() -> LaunchDescription:
    """Describe what to start."""
    rviz = PythonLaunchDescriptionSource(str(Path(__file__).with_name("rviz.launch.py")))
    return LaunchDescription(
        [
            *(
                DeclareLaunchArgument(name, default_value=default, description=description)
                for name, (default, description) in ARGUMENTS.items()
            ),
            OpaqueFunction(function=nodes),
            IncludeLaunchDescription(rviz, condition=IfCondition(LaunchConfiguration("rviz"))),
        ]
    )
