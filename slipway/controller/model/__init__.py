"""The values that reading, deciding and acting pass to each other. Pure."""
