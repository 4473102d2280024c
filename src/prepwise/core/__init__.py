"""The shared data model: facts, profiles, plans, traces and their stored formats."""
