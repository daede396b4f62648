"""Argument parsing and display. Nothing is decided here."""
