"""A dpctl program with a bug that it never notices."""

import dpctl
import dpctl.memory
import numpy as np

queue = dpctl.SyclQueue()
values = np.arange(1024, dtype=np.float64)
on_device = dpctl.memory.MemoryUSMShared(values.size * 8 - 8, queue=queue)
queue.memcpy(on_device, values, values.nbytes)  # 8 bytes too many
print("copied", values.size, "values")
