"""The F3 controller: it learns a game's rules from frames, and plans with them."""
