"""The orchestrator. It knows no chess, and works in any git repository."""
