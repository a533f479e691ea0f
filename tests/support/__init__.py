"""What the tests run against: real servers, databases and programs on loopback."""
