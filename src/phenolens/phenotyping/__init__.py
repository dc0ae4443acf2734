"""From cells to classes: selections, the phenotype tree, labellings and people's corrections."""
