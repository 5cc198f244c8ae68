# Points that were tracked from an earlier road image to this one. A recording holds one ahead of
# the boxes of each image, so that it replays without its images. Every number is finite.

# The camera's stamp.
std_msgs/Header header

# False where the detector left this image out. Having no boxes then says nothing of any road user.
bool is_searched

# False for the first image, and after a gap. The fields below are then zero or empty.
bool has_flow

# The earlier image's stamp.
int64 since_ns

# Each point's x and y in turn, in pixels of the full image: in the earlier one, and in this one.
float32[] before
float32[] after

# No point is tracked better than this.
float64 noise_px
