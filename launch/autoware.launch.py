"""The vehicle's nodes beside Autoware, with config/autoware.yaml and the vehicle's own dimensions.

<include file="$(find-pkg-share gaze_fusion_ros)/launch/autoware.launch.py">
  <arg name="gaze_fusion_config" value="$(env HOME)/car.yaml"/>
</include>

Each argument of vehicle.launch.py has the prefix gaze_fusion_ here, since an include also gets all
that Autoware has declared, such as its own `rviz`. Only `use_sim_time` is shared.
"""

from pathlib import Path

from launch.actions import (
    DeclareLaunchArgument,
    GroupAction,
    IncludeLaunchDescription,
    OpaqueFunction,
    UnsetLaunchConfiguration,
)
from launch.launch_description_sources import (
    PythonLaunchDescriptionSource,
    get_launch_description_from_python_launch_file,
)
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import SetParameter, SetParametersFromFile

from launch import LaunchContext, LaunchDescription

PREFIX = "gaze_fusion_"
VEHICLE = str(Path(__file__).with_name("vehicle.launch.py"))
SETTINGS = str(Path(__file__).parents[1] / "config" / "autoware.yaml")
SHARED_PARAMETERS = "global_params"  # Where launch_ros keeps those for every node in a scope.
DIMENSIONS = {
    "vehicle.front_m": ("wheel_base", "front_overhang"),
    "vehicle.rear_m": ("rear_overhang",),
    "vehicle.width_m": ("wheel_tread", "left_overhang", "right_overhang"),
    "vehicle.front_axle_m": ("wheel_base",),
}
"""Each is the sum of these in Autoware's vehicle_info.param.yaml."""


def our_parameters(context: LaunchContext) -> list[object]:
    """Replace the parameters that Autoware hands to every node. The user's file overrules ours."""
    shared = context.launch_configurations.get(SHARED_PARAMETERS, [])
    vehicle = dict(each for each in shared if isinstance(each, tuple))
    return [
        # Or ours would be added to Autoware's own list, and reach its nodes outside this group.
        UnsetLaunchConfiguration(SHARED_PARAMETERS),
        SetParametersFromFile(SETTINGS),
        *(
            SetParameter(key, round(sum(float(vehicle[name]) for name in parts), 3))
            for key, parts in DIMENSIONS.items()
            if vehicle.keys() >= set(parts)
        ),
    ]


def generate_launch_description() -> LaunchDescription:
    """Describe what to start."""
    declared = get_launch_description_from_python_launch_file(VEHICLE).get_launch_arguments()
    arguments = [each for each in declared if each.name != "use_sim_time"]
    vehicle = IncludeLaunchDescription(
        PythonLaunchDescriptionSource(VEHICLE),
        launch_arguments=[
            (each.name, LaunchConfiguration(PREFIX + each.name)) for each in arguments
        ],
    )
    return LaunchDescription(
        [
            *(
                DeclareLaunchArgument(
                    PREFIX + each.name,
                    default_value=each.default_value,
                    description=each.description,
                )
                for each in arguments
            ),
            GroupAction([OpaqueFunction(function=our_parameters), vehicle]),
        ]
    )
