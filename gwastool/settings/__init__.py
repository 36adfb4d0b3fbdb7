"""What the user asked for, as typed values. `--help` imports these, so they import nothing slow."""
