"""The mjai protocol, in both directions: our bot, and other programs in our arena."""
