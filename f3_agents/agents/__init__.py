"""What an agent is, and how one is found, set up and recognised again."""
