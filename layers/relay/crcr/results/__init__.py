"""Jobs and runs, and the reporters that pass a job's state on."""
