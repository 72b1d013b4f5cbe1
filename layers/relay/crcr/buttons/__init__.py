"""Re-run, Start and Waive, as pressed on a check."""
