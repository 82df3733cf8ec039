"""Our C kernels, and what puts them inside llama.cpp and ONNX Runtime."""
