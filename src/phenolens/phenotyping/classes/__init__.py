"""A labelling's classes: bringing them in, editing them, counting them and saying what sets them apart."""
