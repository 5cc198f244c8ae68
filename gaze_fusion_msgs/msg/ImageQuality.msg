# The numbers behind InputStatus.camera. A recording holds one ahead of each frame's boxes, so that
# it replays without its images. Every number is finite.

# The camera's stamp.
std_msgs/Header header

# How long after its stamp the frame arrived. Zero where no clock tells.
float64 delay_s

# False where the camera topic holds boxes. The fields below are then zero.
bool has_image

# The mean grey level, from 0 to 1.
float64 brightness

# The share of the pixels that are white.
float64 saturated_share

# The share of the image's tiles that show any structure. Zero if a wide strip is covered.
float64 textured_share

# The reciprocal of the width of the edges, from 0 to about 1.
float64 sharpness

# Every pixel is as in the image before.
bool is_repeat
