"""Join a function, priors and data into a target for the engine."""
