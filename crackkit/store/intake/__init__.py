"""Which stored survey a delivery is, and whether it may be taken in."""
