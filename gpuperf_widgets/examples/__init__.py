"""Profiles to learn on."""
