"""Decisions about power. They are told times and readings, so simulated devices can run them."""
