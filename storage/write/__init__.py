"""From reports to committed rows."""
