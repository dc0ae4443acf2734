"""The only code that knows what is inside a study folder."""
