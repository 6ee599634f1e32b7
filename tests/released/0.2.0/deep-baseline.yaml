# Written by `urtrace --write-baseline`, which keeps a reason that you have edited.
suppressions:
- rule: host-race
  call: host read
  file: released.c
  stack:
  - main
  source: int early = is_in_kernel && data[COUNT / 2];
  max_places: 1
  reason: It was there when the baseline was written.
- rule: work-item-race
  call: clEnqueueNDRangeKernel
  file: released.c
  stack:
  - main
  source: clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &items, 0, NULL, NULL);
  max_places: 1
  reason: It was there when the baseline was written.
