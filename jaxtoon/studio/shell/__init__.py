"""What both studios share: a private folder, a guarded server, and the parts of a page."""
