"""Where each frame lies: its order, chainage and position, and the ground that it answers for."""
