"""The rewriter: makes an instrumented copy of a kernel, which calls the shim's probes."""
