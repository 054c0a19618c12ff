"""Routing, approving and running batches of calls."""
