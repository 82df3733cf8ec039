"""`edgespec serve`: an OpenAI-compatible API, reports and redaction, and the field page."""
