"""The author and the reviewer, each watched for one turn at a time."""
