"""The API, a module for each view. A route parses, makes one library call and sends."""
