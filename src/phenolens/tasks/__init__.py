"""Running many tasks: the pool, progress, cancelling and resuming."""
