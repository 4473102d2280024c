"""From a plan to something that runs: a pipeline, a script or a search space."""
