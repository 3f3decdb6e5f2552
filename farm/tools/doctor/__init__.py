"""What `farm doctor` finds out about each phone, and how it shows that."""
