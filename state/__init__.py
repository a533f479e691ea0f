"""What the server itself stores."""
