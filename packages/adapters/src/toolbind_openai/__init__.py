"""toolbind for openai."""
