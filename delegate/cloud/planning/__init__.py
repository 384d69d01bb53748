"""From a command and its settings to the files that SkyPilot is given. Nothing here spends."""
