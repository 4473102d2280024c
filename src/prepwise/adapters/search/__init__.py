"""Alternative plans and search spaces, derived from the rule conflicts of a recommendation."""
