"""What came of a run: the journal, the verdicts, the ledger and merging."""
