"""Measuring edgespec on this machine: whole requests, single passes, and the limits of the hardware."""
