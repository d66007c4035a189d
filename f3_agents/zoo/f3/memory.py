"""What the controller carries from level to level."""


class Memory:
    """Rules and dead signatures."""
