"""Playing a game yourself, and watching policies play and race."""
