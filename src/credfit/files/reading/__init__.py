"""From a Table's cells to checked numbers, with their errors, limits and units."""
