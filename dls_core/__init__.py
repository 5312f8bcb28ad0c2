"""DLS Console: an operations console for a data lake that receives file feeds."""
