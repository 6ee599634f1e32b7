"""Views: the call log, statistics, timelines and diffs that a person reads."""
