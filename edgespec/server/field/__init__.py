"""The field page: its routes, what it shows, and the reports that it saves."""
