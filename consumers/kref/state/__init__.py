"""What replicas share, kept in Redis or SQLite behind one interface."""
