"""Which of a backend's runs count on a commit."""
