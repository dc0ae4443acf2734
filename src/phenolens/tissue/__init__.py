"""Tissue: where classes of cells lie, and how that differs between patients."""
