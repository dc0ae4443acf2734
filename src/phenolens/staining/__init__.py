"""Virtual staining: from pairs of slides to a model that predicts a stain from H&E."""
