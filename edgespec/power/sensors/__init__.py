"""Reading batteries, meters and temperatures, or taking them from a host app."""
