"""Rules that nobody named: a small language, and a search for its shortest program that explains what was seen."""
