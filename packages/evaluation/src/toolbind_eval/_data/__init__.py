"""Plain data: metrics, contexts, cases and results."""
