"""Drafting a report's prose, and checking it."""
