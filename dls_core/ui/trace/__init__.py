"""DLS Trace, the checklist and Publisher Trace."""
