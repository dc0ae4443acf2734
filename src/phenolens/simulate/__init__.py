"""Seeded tissue and plates with known truth."""
