"""A packed model's networks as ONNX files, for programs without frametk or torch."""
