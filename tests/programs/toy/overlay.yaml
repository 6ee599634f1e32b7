handle_types: toy_(\w+)
commands: [[queue, done]]
command: {queue: queue, event: done}
handles_only: [toyOpen, toyEcho]
results: {bad_value: BAD, bad_handle: {"": BAD}}
functions:
  toyClose: {Release: queue}
  toyDrain: {Wait: {queue: queue}}
  toyCopy:
    Submit:
      role: =copy
      accesses:
        - Access: {pointer: to, width: size, writes: true}
        - Access: {pointer: from, width: size, reads: true}
