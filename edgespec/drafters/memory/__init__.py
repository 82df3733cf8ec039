"""Draft memory: text seen before, indexed so that it can be offered as drafts."""
