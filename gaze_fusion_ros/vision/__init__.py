"""What is read from the road camera's pixels, besides the detections."""
