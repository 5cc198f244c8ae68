# The state of each input that may fail alone. Sent for every processed frame.

# It has never been usable.
uint8 STATE_ABSENT=0

uint8 STATE_OK=1

# It was usable earlier, and is not now.
uint8 STATE_LOST=2

# Its stamps are on another clock than the camera's.
uint8 STATE_UNSYNCHRONISED=3

# The camera's stamp, and the vehicle's base frame.
std_msgs/Header header

# Unless this is STATE_OK, awareness is unknown and mutes nothing.
uint8 gaze

# Unless this is STATE_OK, velocities are relative to the vehicle.
uint8 ego
