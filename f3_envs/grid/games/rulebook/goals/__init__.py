"""The goals, one to a file. A level is won when none of its things is WANTED."""
