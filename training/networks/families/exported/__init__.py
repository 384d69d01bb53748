"""`model.py:Net`: any torch module, played from a graph that is exported from it."""
