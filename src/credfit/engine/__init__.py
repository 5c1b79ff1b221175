"""The search, the proposals and the chains. Arrays in, arrays out, with a leading source axis."""
