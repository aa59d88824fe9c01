"""What a delivery holds: its frames, and the settings that describe them."""
