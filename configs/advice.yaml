# The rules of the family `performance` say where time is lost (docs/advice.md).
# It checks what the profile `calls` does, since samples would distort the times.
extends: default
run_rules: true
sample: false
advice: true
device_times: true
