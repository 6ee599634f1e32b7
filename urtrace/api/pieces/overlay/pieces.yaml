# The two calls by which a pool allocator announces its sub-allocations.
handle_types: urtrace_(\w+)_handle
results: {bad_value: REFUSED, bad_handle: {"": REFUSED}}
functions:
  urtracePieceAlloc: {CutPiece: {pointer: start, size: size}}
  urtracePieceFree: {FreePiece: {pointer: start}}
