# A warning to the driver about one road user.

# An early warning, which is muted when the driver has noticed the road user.
uint8 LEVEL_ADVISORY=1

# A last-moment warning, which is never muted.
uint8 LEVEL_ALERT=2

uint8 SIDE_AHEAD=0
uint8 SIDE_LEFT=1
uint8 SIDE_RIGHT=2
uint8 SIDE_BEHIND=3

# The id in the RoadUserArray with the same stamp.
uint64 road_user_id

uint8 level

# Time to collision.
float64 ttc_s

# A few words for people to read, not for programs to parse.
string reason

# The road user's, as in RoadUser.
unique_identifier_msgs/UUID uuid

# One of RoadUser's LABEL_ constants.
uint8 label

# Of the road user's centre from the middle of the front bumper: 0 is ahead, and left is positive.
float64 bearing_rad

# Where the driver should look.
uint8 side

# The gap between the vehicle and the road user.
float64 range_m
