"""Training an EAGLE-3 head for a verifier, on conversations that the verifier writes itself. It needs torch."""
