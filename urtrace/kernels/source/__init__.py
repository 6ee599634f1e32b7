"""OpenCL C: turns a program's source into SPIR-V that means what the driver has built."""
