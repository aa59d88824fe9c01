"""Files that people type, or save from spreadsheets."""
