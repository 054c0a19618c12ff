"""The evaluator model, and the evaluators that come with the package."""
