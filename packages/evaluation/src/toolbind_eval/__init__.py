"""Evaluate how a model uses tools."""
