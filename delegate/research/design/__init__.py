"""What a study sets out to test: its theory, its definition and its registration."""
