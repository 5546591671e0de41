"""Talking to Tenhou."""
