"""One lazy reader for every image format."""
