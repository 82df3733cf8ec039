"""Back ends run a model: tokens in, logits out."""
