# Written by `urtrace --write-baseline`, which keeps a reason that you have edited.
suppressions:
- rule: usm-leak
  call: urUSMHostAlloc
  file: client.c
  stack:
  - leak
  - main
  source: urUSMHostAlloc(context, 100, &memory); // usm-leak
  max_places: 1
  reason: The table lives as long as the process.
- rule: double-release
  call: urKernelRelease
  file: client.c
  stack:
  - misuse_kernel
  - main
  source: urKernelRelease(kernel); // double-release
  max_places: 1
  reason: It was there when the baseline was written.
