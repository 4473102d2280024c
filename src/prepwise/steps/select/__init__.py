"""Feature selection steps."""
