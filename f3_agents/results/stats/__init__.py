"""Every interval and aggregate."""
