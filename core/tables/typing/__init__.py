"""From untyped cells to typed columns: numbers, dates, words and vectors."""
