"""ONNX: our own graphs, and other projects' exports."""
