"""Taking over jobs that another relay dispatched."""
