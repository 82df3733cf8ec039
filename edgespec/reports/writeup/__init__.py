"""An e-mail, summary or handover from many notes. Code chooses and counts the facts, and the model retells notes."""
