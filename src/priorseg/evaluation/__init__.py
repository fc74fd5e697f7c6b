"""Scoring masks against their references."""
