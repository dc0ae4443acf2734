"""How alike profiles are: metrics, learned similarities, and compounds across their doses."""
