"""Writing a model as an ONNX graph, and running one without torch."""
