"""The engine's end of the C API, whose other end is in the checkout's sdk/src."""
