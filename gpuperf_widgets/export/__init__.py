"""Profiles and results as files to keep or share."""
