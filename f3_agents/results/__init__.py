"""Methods, their profiles, and the differences between them."""
