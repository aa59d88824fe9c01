"""The agency's centre lines and sections, and matching a drive to them."""
