# Where the driver looks. Every number is finite.

uint8 EVENT_LOST=0
uint8 EVENT_FIXATION=1
uint8 EVENT_PURSUIT=2
uint8 EVENT_SACCADE=3

uint8 DISTRACTION_NONE=0
uint8 DISTRACTION_LONG=1
uint8 DISTRACTION_REPEATED=2

# The road camera's stamp and frame.
std_msgs/Header header

# Column and row in the full image, and possibly outside it. There is none during a blink, while
# gaze is unknown, or for a look so far aside that the lens gives it no pixel.
bool has_pixel
float64[2] pixel

# Azimuth (to the left) and elevation (upwards) in the vehicle's axes. Zero in EVENT_LOST.
float64[2] direction_deg

# One standard deviation of the direction. Zero while gaze is unknown.
float64 sigma_deg

uint8 event

# The mirror or instrument that is looked at, as the settings name it, or empty.
string region

# How far the glasses seem to have slipped since the drive began.
float64 slip_deg

# Whether the eyes are off the road. In EVENT_LOST it is false, and says nothing.
bool off_road

# How long the present look away has lasted, and the time off the road within the last 30 s.
# Both hold through a blink, and are zero while gaze is unknown.
float64 look_away_s
float64 off_road_in_30_s

# LONG from 3 s of look_away_s, else REPEATED from 10 s of off_road_in_30_s.
uint8 distraction
