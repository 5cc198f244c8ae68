# A warning to the driver about one road user.

# An early warning, which is muted when the driver has noticed the road user.
uint8 LEVEL_ADVISORY=1

# A last-moment warning, which is never muted.
uint8 LEVEL_ALERT=2

# The id in the RoadUserArray with the same stamp.
uint64 road_user_id

uint8 level

# Time to collision.
float64 ttc_s

# A few words for people to read, not for programs to parse.
string reason
