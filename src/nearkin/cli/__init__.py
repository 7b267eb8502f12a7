"""The `nearkin` command: arguments in, results out."""
