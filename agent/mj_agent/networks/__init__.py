"""The network: its settings, trunk and heads."""
