"""A lean route for many sources at once, which leaves the hard ones to the full engine."""
