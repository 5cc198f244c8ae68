# Where the driver looks. Every number is finite.

uint8 EVENT_LOST=0
uint8 EVENT_FIXATION=1
uint8 EVENT_PURSUIT=2
uint8 EVENT_SACCADE=3

# frame_id names the camera that the pixel belongs to. Empty means the road camera.
std_msgs/Header header

# Column and row in the full image, and possibly outside it. There is none during a blink or while
# gaze is unknown.
bool has_pixel
float64[2] pixel

# One standard deviation of the direction. Zero while gaze is unknown.
float64 sigma_deg

uint8 event
