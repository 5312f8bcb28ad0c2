"""Telling people, once, when a problem starts, worsens or ends."""
