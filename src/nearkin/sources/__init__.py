"""Files, tables and Python objects to documents. `loading.load` is the way in."""
