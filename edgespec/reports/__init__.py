"""From a rough note to a record and a report."""
