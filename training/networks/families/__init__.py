"""One folder for each family. Its `family.py` implements `Architecture`."""
