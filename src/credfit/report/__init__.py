"""Results as HTML and as LaTeX. Everything here takes plain text, and escapes it."""
