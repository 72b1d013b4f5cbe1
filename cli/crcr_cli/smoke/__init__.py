"""The smoke test: what a real relay and GitHub do, against what crcr takes them to do."""
