"""Finding the best drafter for a verifier on this device, and keeping the answer."""
