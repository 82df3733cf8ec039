"""From names and options to a loaded verifier and its drafter."""
