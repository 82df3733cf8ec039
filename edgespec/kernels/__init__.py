"""Our C kernels, and the hook that puts them inside llama.cpp."""
