"""Files and folders: reading, writing, finding and pairing them."""
