/* Releases a buffer right after its unmap, as OpenCV does. The driver frees the buffer's memory,
   which the program then gets from malloc. */
#include "../harness.h"

enum { SMALL = 4096, BLOCKS = 4096, BLOCK = 24 };

CASE(memory_of_a_mapping_is_reused) {
  static char *blocks[BLOCKS];
  cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, SMALL, threes, NULL);
  char *view = clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, BLOCK,
                                  NO_DEPS, NULL, NULL);
  TRY(clEnqueueUnmapMemObject(queue, buffer, view, NO_DEPS, NULL));
  TRY(clReleaseMemObject(buffer));
  for (size_t i = 0; i < BLOCKS; i++)
    memset(blocks[i] = malloc(BLOCK), 1, BLOCK);
  TRY(clFinish(queue));
  for (size_t i = 0; i < BLOCKS; i++)
    free(blocks[i]);
}
