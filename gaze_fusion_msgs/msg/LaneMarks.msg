# Straight pieces of what may be lane marks or road edges. A recording holds one ahead of the boxes
# of each image that was searched for them, so that it replays without its images.

# The camera's stamp.
std_msgs/Header header

# For each piece in turn, x and y of its lower end and of its upper, in pixels of the full image.
float32[] pieces
