"""Learning structures from labelled scans, finding them in new scans, and storing what was learned."""
