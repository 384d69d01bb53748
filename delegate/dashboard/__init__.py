"""`delegate watch`. It only reads: whatever changes a run is done by the command line."""
