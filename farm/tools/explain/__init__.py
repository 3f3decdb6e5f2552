"""What users send in: files, the reports in them, and piles of reports."""
