"""From a study's records to its verdicts. Nothing here runs git or a step."""
