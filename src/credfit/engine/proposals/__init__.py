"""The distributions that offers are drawn from, and how they are learned."""
