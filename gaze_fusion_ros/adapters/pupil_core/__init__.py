"""The live link to Pupil Capture, short of ROS itself. Begin with `bridge`."""
