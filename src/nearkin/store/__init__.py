"""The index: a catalogue of documents in SQLite, and immutable arrays that are derived from it."""
