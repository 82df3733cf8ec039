"""Many notes in one run, which can be killed and taken up again."""
