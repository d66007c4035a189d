"""The ranges of an env's parameters in which a policy holds."""
