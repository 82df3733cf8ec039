"""Battery, heat and energy: sensing them, and deciding what to do about them."""
