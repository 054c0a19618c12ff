"""From a callable to an `AIFunction`."""
