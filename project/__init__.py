"""Reading and checking a project's files."""
