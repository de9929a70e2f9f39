"""The thesis's seven-dimensional state: its filter and system identification. Planar only."""
