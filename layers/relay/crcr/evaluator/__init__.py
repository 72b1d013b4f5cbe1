"""Scorecards, promotion and demotion."""
