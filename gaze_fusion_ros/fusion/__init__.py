"""Track-level fusion of the main camera with object lists and further cameras."""
