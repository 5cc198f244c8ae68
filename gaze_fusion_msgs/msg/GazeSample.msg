# One sample of an eye tracker, as a direction. This is an input of the perception node.

# When the eye was seen. frame_id is the frame of the glasses' scene camera (x right, y down,
# z forward), or any frame that /tf_static joins to the vehicle, as for a dashboard tracker.
std_msgs/Header header

# False while the tracker has lost the eye. The other fields are then ignored.
bool is_valid

# Where the line of sight begins, in metres. It is ignored in the scene camera's frame.
geometry_msgs/Point origin

# Along the line of sight, of any length but zero.
geometry_msgs/Vector3 direction

# One standard deviation of the direction on each axis. Zero leaves it to the settings.
float64 sigma_deg
