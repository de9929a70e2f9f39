"""Seeded simulators."""
