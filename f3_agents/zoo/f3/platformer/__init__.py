"""F3 on Skyline Run: it learns how a body moves among tiles, and plans in what it learned."""
