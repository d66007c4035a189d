"""The memorisation audit: does a policy react to what it sees, and on worlds it never met?"""
