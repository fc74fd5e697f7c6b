"""The one level-set solver. Every prior reaches it as a cost of being inside."""
