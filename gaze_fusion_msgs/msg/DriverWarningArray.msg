# The warnings in force at one camera frame. Sent for every processed frame, even when empty, so
# that silence always means a fault.

# Awareness mutes advisories.
uint8 MODE_GAZE_AWARE=0

# Gaze has no part in the warnings, as in a plain collision warner.
uint8 MODE_GAZE_BLIND=1

# The warnings are for the record only, and must not be presented to the driver.
uint8 MODE_SHADOW=2

# The camera's stamp, and the vehicle's base frame.
std_msgs/Header header

# The condition of a study under which these warnings were made.
uint8 mode

# Most urgent first.
DriverWarning[] warnings
