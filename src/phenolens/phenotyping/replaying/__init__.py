"""Running an exported tree on another study."""
