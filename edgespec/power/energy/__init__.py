"""What work costs in joules."""
