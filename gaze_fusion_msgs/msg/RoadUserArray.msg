# All tracked road users at one camera frame. Sent for every processed frame, even when empty.

# The camera's stamp, and the vehicle's base frame.
std_msgs/Header header

# True while ego motion is unknown. Velocities and paths are then relative to the vehicle.
bool velocities_are_relative

RoadUser[] road_users
