"""One transport-free function per operation, each with its access check."""
