"""Running a study's cells, and keeping their steps in the store."""
