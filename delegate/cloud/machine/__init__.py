"""What runs on a rented machine: the supervisor, which counts hours and starts the work."""
