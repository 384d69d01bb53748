"""Theories, registered studies, their records and what they show. It knows no chess."""
