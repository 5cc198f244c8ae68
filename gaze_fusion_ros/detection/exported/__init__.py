"""Detectors of other projects, as ONNX files, behind the interface of our own."""
