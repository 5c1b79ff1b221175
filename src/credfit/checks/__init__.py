"""Judge a fit. These take likelihoods, arrays and names, and return plain numbers."""
