"""Saved results: netCDF files that hold plain values, and no code."""
