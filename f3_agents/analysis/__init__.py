"""Audits, ablations and runs on games from elsewhere."""
