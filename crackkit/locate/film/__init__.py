"""Surveys that were filmed: when and where each frame was taken, and which frames are needed."""
