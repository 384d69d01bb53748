"""Rating every checkpoint of a run, by any number of workers."""
