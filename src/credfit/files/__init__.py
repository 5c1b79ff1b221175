"""Reading measurements from files."""
