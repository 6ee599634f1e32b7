"""Rules that say where time is lost. They run under the advice profile."""
