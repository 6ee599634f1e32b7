"""The rewriter: makes a kernel's twin, which calls the shim's probes around each access."""
