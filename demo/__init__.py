"""The demo project with its small upstream and examples, and the starter project."""
