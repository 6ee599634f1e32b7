"""dpnp's own kernels, with no oneMKL."""

import dpnp

values = dpnp.arange(1000, dtype="i4")
print(int(dpnp.where(values % 2 == 0, values * 3, 0).sum()), values.device.sycl_device.name)
