"""From what a function returned to what a model may read."""
