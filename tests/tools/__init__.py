"""Checks and generators that the Makefile runs."""
