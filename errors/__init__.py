"""The error contract: its catalog, its shapes, classification and redaction."""
