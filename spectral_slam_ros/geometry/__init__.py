"""Rotations, rigid transforms and trajectories, in two dimensions or three."""
