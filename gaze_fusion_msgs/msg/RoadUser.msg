# One tracked road user, in the frame and at the stamp of the enclosing RoadUserArray.
# Every number is finite. A value whose has_ flag is false is zero and means nothing.

uint8 LABEL_PERSON=0
uint8 LABEL_CYCLIST=1
uint8 LABEL_MOTORCYCLIST=2
uint8 LABEL_CAR=3
uint8 LABEL_TRUCK=4
uint8 LABEL_BUS=5

# An object list has not classified it, and no camera has.
uint8 LABEL_UNKNOWN=255

uint8 PHASE_NONE=0
uint8 PHASE_SCANNING=1
uint8 PHASE_EXAMINING=2
uint8 PHASE_RE_EVALUATING=3

# The bits of sources.
uint16 SOURCE_CAMERA=1
uint16 SOURCE_CAMERA2=2
uint16 SOURCE_CAMERA3=4
uint16 SOURCE_CAMERA4=8
uint16 SOURCE_OBJECTS=16
uint16 SOURCE_RADAR=32

# The same for as long as the road user is tracked.
uint64 id

# A cyclist or motorcyclist is the rider and the machine as one.
uint8 label

# The detector's confidence, from 0 to 1.
float64 score

# False while the track coasts without a detection.
bool seen

# Left, top, right and bottom, in pixels of the full image. While the track coasts this is the
# predicted box, and outside the image there is none.
bool has_box
float64[4] box_px

# The centre: x forward and y left.
float64[2] position_m

# Along x and y. Over the ground, unless the array's velocities_are_relative is set.
float64[2] velocity_mps

# Of x, y, vx and vy, row by row, in m and m/s.
float64[16] covariance

# Length, width and height.
float64[3] size_m

# The direction of the length axis, counter-clockwise from x.
float64 heading_rad

# The predicted path, in the fixed axes that the frame has at the stamp. Point i lies
# i * path_step_s ahead, so point 0 is the present.
float64 path_step_s

# Two numbers a point: x and y.
float64[] path_m

# Four numbers a point: the covariance of its x and y, row by row. It grows along the path.
float64[] path_covariance_m2

# Time to collision with the vehicle. There is none where no collision is predicted.
bool has_ttc
float64 ttc_s

# The probability that the driver has noticed this road user. There is none while gaze is
# unknown, which means neither aware nor unaware. Never use it to hide a road user from a planner.
# The default model is trained in simulation, and its accuracy says nothing about people.
bool has_awareness
float64 awareness

# The driver's attention phase. PHASE_NONE while gaze is unknown.
uint8 phase

# Where in its box the driver's gaze rests: shares of the width and the height, from the top left.
# At most one road user has it.
bool has_gaze_spot
float64[2] gaze_spot

# Its share, from 0 to 1, of the map of where a driver would look. It comes from the images alone,
# and is not this driver's awareness. There is none outside the image, or without the setting
# predicted_attention.model.
bool has_predicted_attention
float64 predicted_attention

# The probability of contact with the vehicle within 5 s, unless one of the two does something
# about it.
float64 collision_probability

# Its object_id in PredictedObjects and in ObjectAwareness. This is the UUID that the vehicle's own
# list gives it, which it keeps after the list loses it. Until a list with UUIDs finds it, it has a
# made-up one. That changes once, when it is found, and id stays.
unique_identifier_msgs/UUID uuid
bool uuid_is_from_source

# The SOURCE_ bits of the inputs that see it.
uint16 sources
