# What PredictedObjects has no place for: whether the driver has noticed one road user.
# Every number is finite. A value whose has_ flag is false is zero and means nothing.

uint8 PHASE_NONE=0
uint8 PHASE_SCANNING=1
uint8 PHASE_EXAMINING=2
uint8 PHASE_RE_EVALUATING=3

# The id in the RoadUserArray with the same stamp. It stays when object_id changes.
uint64 road_user_id

# The UUID that the vehicle's own list gives it, or else a made-up one, as in RoadUser.uuid.
unique_identifier_msgs/UUID object_id
bool object_id_is_from_source

# The probability that the driver has noticed it. There is none while gaze is unknown, and unknown
# is not aware. Never use it to hide a road user from a planner.
# The default model is trained in simulation, and its accuracy says nothing about people.
bool has_awareness
float64 awareness

# The driver's attention phase. PHASE_NONE while gaze is unknown.
uint8 phase

# The probability of contact with the vehicle within 5 s, unless one of the two does something
# about it.
float64 collision_probability

# Time to collision with the vehicle. There is none where no collision is predicted.
bool has_ttc
float64 ttc_s
