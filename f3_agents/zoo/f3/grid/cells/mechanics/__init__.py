"""The cell model's mechanics. Each reads its rules off a step, writes them into the tables, and words them."""
