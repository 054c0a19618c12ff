"""From what a model sent to validated values."""
