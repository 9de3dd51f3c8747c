"""From passes to a count: search, zoom, merge and doubt."""
