"""The glue between results and their pictures, reports and tables."""
