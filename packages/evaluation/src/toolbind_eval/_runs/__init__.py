"""Running cases and keeping their results."""
