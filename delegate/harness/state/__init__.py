"""What is known of a run: its journal, its transcript, and the terms that bind it."""
