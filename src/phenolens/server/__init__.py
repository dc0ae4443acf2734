"""The workbench's server. It computes, and the browser draws."""
