"""The cell model: one avatar on one lattice, with rules about kinds of cell and a compiled search."""
