"""The mechanics of `easy`, `medium` and `hard`, one to a file."""
