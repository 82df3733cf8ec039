"""Reports that are kept: one model of them, and the files that hold it."""
