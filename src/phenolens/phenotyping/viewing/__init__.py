"""What the image viewer shows: tiles, contrast, the colours of cells, and pictures of single cells."""
