# Every rule runs, and errors fail the run.
extends: known-leftovers
fail_on: error
