"""Reading cases from files."""
