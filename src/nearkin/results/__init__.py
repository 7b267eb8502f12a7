"""What the verbs return, and how it is shown and saved."""
