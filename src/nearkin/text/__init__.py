"""Text to term counts: words, stop words, stems and n-grams."""
