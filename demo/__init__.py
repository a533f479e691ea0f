"""The demo project and its small upstream."""
