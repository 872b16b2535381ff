"""What a query may do."""
