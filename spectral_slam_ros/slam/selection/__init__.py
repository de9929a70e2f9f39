"""Rival explanations of a log, ranked by their evidence."""
