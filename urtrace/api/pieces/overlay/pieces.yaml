# What an allocator announces.
handle_types: urtrace_(\w+)_handle
commands: []
command: {}
results: {bad_value: REFUSED, bad_handle: {"": REFUSED}}
functions:
  urtracePieceAlloc: {CutPiece: {pointer: start, size: size}}
  urtracePieceFree: {FreePiece: {pointer: start}}
