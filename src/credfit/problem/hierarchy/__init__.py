"""Sources and their population, joined into a target."""
