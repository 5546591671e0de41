"""Rules for quick matches. A match takes as many steps as its longest game."""

from mj_engine.rules.ruleset import rules_from_text

FOUR_DEALS = "--rules", "tenhou@hanchan=false@extension=false"
BRIEFLY = "--rules", f"{FOUR_DEALS[1]}@starting_score=5000"
"""Somebody goes under in two or three rounds."""
BRIEF = rules_from_text(BRIEFLY[1])
