"""Tenhou's own XML."""
