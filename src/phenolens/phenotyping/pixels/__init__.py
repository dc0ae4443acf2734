"""Cells as pictures: cutting them from images or crops, and describing them by encoders and measurements."""
