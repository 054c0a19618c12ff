"""Plain data: nothing here knows how a function is called."""
