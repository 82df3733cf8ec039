"""Readers of model files, for the store and the back ends alike."""
