"""Find the peaks of a target, and tell whether it is proper."""
