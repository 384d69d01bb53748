"""All studies together: their history in git, their attempts and each theory's status."""
