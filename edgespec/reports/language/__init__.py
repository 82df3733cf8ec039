"""Words, numbers, dates and terms in English text. Nothing here uses a model."""
