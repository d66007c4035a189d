"""NEAT and its Baldwinian and Lamarckian forms. The plural keeps the name apart from the `neat` library."""
