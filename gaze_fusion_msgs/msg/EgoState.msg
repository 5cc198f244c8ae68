# The vehicle's own motion at one camera frame. Sent only while ego motion is known.

uint8 SOURCE_TWIST=0
uint8 SOURCE_ODOMETRY=1
uint8 SOURCE_GNSS=2
uint8 SOURCE_CAMERA=3

# The camera's stamp, and the vehicle's base frame.
std_msgs/Header header

# The base frame's pose in a local, fixed frame that has z up and never jumps, in m.
geometry_msgs/Pose pose

# Forward, which is the speed, and left.
float64[2] velocity_mps

# Counter-clockwise, seen from above.
float64 yaw_rate_rps

# Forward, and so negative while braking.
float64 acceleration_mps2

# The input that the speed rests on.
uint8 source
