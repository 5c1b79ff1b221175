"""Maximum likelihood, and what repeated experiments would make of it."""
