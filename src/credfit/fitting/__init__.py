"""The public verbs: each builds a target, runs the engine and wraps the result."""
