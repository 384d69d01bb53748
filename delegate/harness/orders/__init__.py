"""What the commands ask for: one run, a batch, several attempts or a rehearsal."""
