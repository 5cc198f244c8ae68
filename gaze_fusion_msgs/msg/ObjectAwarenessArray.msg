# The driver's awareness of each road user, keyed by UUID. Sent for every result, even when empty,
# so that silence always means a fault. Of an object that is not listed, nothing is known.

# The stamp of the PredictedObjects that it belongs to, and the vehicle's base frame.
std_msgs/Header header

ObjectAwareness[] objects
