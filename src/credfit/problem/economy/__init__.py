"""Cheaper ways to the same likelihood, each used only where it is shown to agree."""
