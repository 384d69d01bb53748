"""Running a `delegate` command as a SkyPilot managed job. Nothing here knows of chess."""
