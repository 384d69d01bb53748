"""Cloud jobs and S3 for agents, whose requests the harness checks and signs."""
