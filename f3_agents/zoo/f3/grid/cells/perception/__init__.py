"""What to ignore in a view, what to follow, and what is new."""
