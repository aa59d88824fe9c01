"""Labelled pictures, training and evaluation."""
