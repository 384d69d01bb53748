"""Which files a study's results depend on, and their hashes."""
