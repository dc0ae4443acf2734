"""How good profiles are: activity, replicates, mechanisms, structure and confounding."""
