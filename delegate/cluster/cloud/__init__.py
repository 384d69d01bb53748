"""A command as a SkyPilot managed job. It is handed argument lists, and knows no field."""
