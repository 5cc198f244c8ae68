# Beside Autoware, under the topic names of autoware_launch. launch/autoware.launch.py reads this
# file, and then yours. See docs/autoware.md.
/**:
  ros__parameters:
    format_version: 1

    topics:
      # The tracker's objects have the UUIDs that the planners know. They come from ahead of the
      # prediction, so nothing that we publish can come back as an input.
      objects: /perception/object_recognition/tracking/objects
      # Autoware's tracker has taken in its radars already.
      radar: none
      # Which camera faces forward depends on the sensor kit. Name yours, such as
      # /sensing/camera/camera0/image_rect_color.
      camera: none

      odometry: /localization/kinematic_state
      twist: /vehicle/status/velocity_status
      steering: /vehicle/status/steering_status
      turn_signal: /vehicle/status/turn_indicators_status
      # The localisation has taken in these already.
      fix: none
      velocity: none
      imu: none

    outputs:
      autoware: true
      # Autoware places base_link only once it has its initial pose. Until then, ours would be taken
      # for that frame's parent.
      ego_transform: false
