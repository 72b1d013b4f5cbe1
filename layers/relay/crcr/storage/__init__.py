"""Typed records on the table seam that DynamoDB and SQLite share."""
