"""What steers a check without being its subject, and how each such file reads with that undone.

Work is checked again with these as the base has them. If it passes only with its own, it may be
passing by having changed the test.
"""
