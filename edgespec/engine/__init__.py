"""From a prompt to a streamed reply, on models that are already loaded."""
