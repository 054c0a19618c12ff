"""toolbind for langchain."""
