"""One module a format. Each has ``read(path, options)``, ``write(file, image, name)``, or both."""
