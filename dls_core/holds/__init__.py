"""Checks a delivery against its feed's contract and history, and holds it when in doubt."""
