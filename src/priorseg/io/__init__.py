"""Reading and writing images, one module a format."""
