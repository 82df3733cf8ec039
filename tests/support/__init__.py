"""What tests of several packages share: tiny models, a mock hub, and ways to run the command."""
