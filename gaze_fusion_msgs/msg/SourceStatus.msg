# The state of one object list or further camera.

# As in the settings under topics: objects, radar, camera2, camera3 or camera4.
string role

# One of InputStatus's STATE_ or CAMERA_ constants. Those of one name have one number.
uint8 state
