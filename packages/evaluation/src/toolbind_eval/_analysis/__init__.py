"""What a run amounts to, and how two runs differ."""
