"""Where the head points: the glasses' scene camera, registered to the road camera."""
