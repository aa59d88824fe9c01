"""How a forward camera lies to the road: finding it out, and checking what a rig says of it."""
