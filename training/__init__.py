"""Chess: labelled data, networks, the trainer and the arena."""
