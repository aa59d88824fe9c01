"""Checking the results by eye, correcting them, and keeping what was checked as training data."""
