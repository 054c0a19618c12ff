"""toolbind for mcp."""
