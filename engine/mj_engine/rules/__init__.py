"""The rulebook: the table, what each event does to it, what is legal, and who pays whom."""
