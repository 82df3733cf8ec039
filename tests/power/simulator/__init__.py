"""Invented devices that run the real scheduler and governor on recorded acceptance, with no model and no clock."""
