"""A dpctl program with a bug that it never notices."""

import dpctl.memory

queue, votes = dpctl.SyclQueue(), bytes([1, 0, 1, 1]) * 250_000
result = dpctl.memory.MemoryUSMShared(len(votes), queue=queue)

copy = queue.memcpy_async(result, votes, len(votes))
expected = sum(votes)  # which takes longer than the copy, on a CPU
total = sum(memoryview(result))  # nothing has waited for the copy
print(f"{total:,} votes, of {expected:,} expected")
copy.wait()
