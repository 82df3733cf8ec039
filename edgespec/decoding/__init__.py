"""Draft, verify, correct and rewind. Nothing here reads a file."""
