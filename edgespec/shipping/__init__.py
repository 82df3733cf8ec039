"""Builds for other machines: an interpreter that can be moved, with edgespec in it, and bundles for boards."""
