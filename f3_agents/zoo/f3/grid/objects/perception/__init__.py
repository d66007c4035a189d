"""From frames to things."""
