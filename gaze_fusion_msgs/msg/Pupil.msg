# The pupil in one eye image. Every number is finite.

# The image's own.
std_msgs/Header header

# 0 for the first eye camera, and 1 for the second.
uint8 eye

# The image's width and height.
uint32[2] image_size_px

# False in a blink, or when no pupil is found. The fields below are then zero.
bool is_found

# Column and row.
float64[2] center_px

# The ellipse's whole length and width, and the angle from the columns' axis to its length.
float64[2] axes_px
float64 angle_deg

# From 0 to 1.
float64 confidence
