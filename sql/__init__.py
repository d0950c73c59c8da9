"""The SQL steps, one to a file."""
