"""What keeps a server going, and shows how it does: admission, chores, metrics, traces, workers."""
