"""What a brief asks, what a change may not do, and the summary that is owed."""
