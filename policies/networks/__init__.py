"""Dense networks: compiled training and ONNX export."""
