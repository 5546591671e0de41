"""Mahjong Soul's own records, as tools save them in JSON."""
