"""Statistics of arrays and tables."""
