"""OpenCL: finding its headers and loaders, reading the headers, and the overlay."""
