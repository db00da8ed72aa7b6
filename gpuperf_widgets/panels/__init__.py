"""Widgets around the plots."""
