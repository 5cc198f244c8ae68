<?xml version="1.0"?>
<package format="3">
  <name>gaze_fusion_ros</name>
  <version>0.1.0</version>
  <description>Road users' trajectories, and warnings about those that the driver has missed, from a camera, an eye tracker and RTK.</description>
  <maintainer email="maintainers@example.invalid">gaze_fusion_ros maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>alsa-utils</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>gaze_fusion_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>launch_xml</exec_depend>
  <exec_depend>lifecycle_msgs</exec_depend>
  <exec_depend>nav_msgs</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>rosgraph_msgs</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>
  <exec_depend>unique_identifier_msgs</exec_depend>
  <exec_depend>vision_msgs</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
