"""The `toolbind-eval` command."""
