"""Costs: where a process spends time that it need not, for the rules that give advice."""
