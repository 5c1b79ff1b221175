"""Tables in and out, saved results, and the stores of catalogues."""
