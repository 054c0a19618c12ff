"""toolbind for cli."""
