"""Pure judges: images, tables, logs and timings in; verdicts and causes out."""
