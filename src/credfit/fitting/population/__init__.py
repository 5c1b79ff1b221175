"""How a population is fitted, once each source has a fit of its own."""
