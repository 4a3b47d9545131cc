"""Searches for faster schedules, and keeps them for later runs."""
