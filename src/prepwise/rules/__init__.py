"""Rule packs: their schema, their loader, and the built-in packs."""
