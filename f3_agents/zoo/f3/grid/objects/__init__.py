"""The object model: shapes that are followed between frames, with no lattice and no single avatar."""
