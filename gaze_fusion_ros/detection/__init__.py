"""From images to road users: the parsed network, its ONNX and torch forms, and back ends."""
