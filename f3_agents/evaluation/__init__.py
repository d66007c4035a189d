"""Playing a frozen policy, and its scores."""
