"""What the workbench's plots of features draw."""
