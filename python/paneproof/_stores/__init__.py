"""What paneproof keeps in files: debts, statuses, names and marked blocks."""
