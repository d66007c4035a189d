"""The rules that every agent trains and is judged under."""
