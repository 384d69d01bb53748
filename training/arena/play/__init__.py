"""Playing games: who plays, from which openings, and on which cores or nodes."""
