# The state of each input that may fail alone. Sent for every processed frame.

# It has never been usable.
uint8 STATE_ABSENT=0

uint8 STATE_OK=1

# It was usable earlier, and is not now.
uint8 STATE_LOST=2

# Its stamps are on another clock than the camera's.
uint8 STATE_UNSYNCHRONISED=3

# Only for an object list: the other inputs disagree with it, and it is not used.
uint8 STATE_CONTRADICTED=10

uint8 CAMERA_OK=1

# There is none, or its frames have stopped. An object list or a further camera stands in for it.
uint8 CAMERA_ABSENT=0
uint8 CAMERA_LOST=2

# The image shows next to nothing, and is black, white or neither.
uint8 CAMERA_DARK=4
uint8 CAMERA_DAZZLED=5
uint8 CAMERA_COVERED=6

uint8 CAMERA_BLURRED=7

# One picture is repeated under new stamps.
uint8 CAMERA_FROZEN=8

# The frames arrive over 0.5 s after their stamps.
uint8 CAMERA_LATE=9

# The camera's stamp, and the vehicle's base frame.
std_msgs/Header header

# Unless this is STATE_OK, awareness is unknown and mutes nothing.
uint8 gaze

# Unless this is STATE_OK, velocities are relative to the vehicle.
uint8 ego

# Unless this is CAMERA_OK, or an object list in sources is STATE_OK, no road user and no warning
# does not mean a clear road. What is still detected is still tracked and warned of.
uint8 camera

# Each object list and further camera that has been heard.
SourceStatus[] sources
