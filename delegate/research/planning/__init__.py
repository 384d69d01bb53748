"""From a definition to checked steps, with their settings and inputs resolved."""
