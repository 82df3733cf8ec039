"""Writes a checkpoint as an ONNX graph and its weights."""
