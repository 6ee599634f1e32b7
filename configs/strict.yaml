# Warnings fail the run too.
extends: default
fail_on: warning
