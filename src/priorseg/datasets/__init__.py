"""Finding scans and masks in folders and tables, and pairing them."""
