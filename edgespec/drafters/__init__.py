"""The sources of guesses. Each implements `decoding.drafter.Drafter`."""
