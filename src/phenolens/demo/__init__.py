"""Simulated data taken through the real jobs."""
