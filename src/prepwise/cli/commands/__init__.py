"""One module a command, each with `register(app)`. Those named `rules_*` go under `prepwise rules`."""
