"""toolbind for anthropic."""
