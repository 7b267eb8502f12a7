"""How work runs: compiled or interpreted, on which threads, and who hears about it."""
