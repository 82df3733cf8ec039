"""Converts Hugging Face checkpoints to GGUF files and ONNX folders, with no PyTorch."""
