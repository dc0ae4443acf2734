"""Training a model on a study's labelled cells, and applying it."""
