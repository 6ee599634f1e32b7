"""OpenCL: finding and reading its headers, injecting the shim as a layer, and its overlay."""
