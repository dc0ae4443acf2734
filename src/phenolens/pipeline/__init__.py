"""From pixels to measured cells, on a study."""
