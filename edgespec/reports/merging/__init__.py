"""Reading reports back from exported files, batches and other homes, with whatever people have edited in them."""
