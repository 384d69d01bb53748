"""Running the steps of code that no person has read: confined, with JSON in and out."""
