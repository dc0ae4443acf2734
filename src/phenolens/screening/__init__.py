"""Screens: from the cells of plates to a score for each well, hits and dose curves."""
