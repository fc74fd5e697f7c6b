"""Cases, their fingerprint, and the way from a scan to what a model sees."""
