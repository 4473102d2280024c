# A pack may be a folder, and may extend other files, so the hook takes the packs as arguments and not the changed files.
- id: prepwise-rules-check
  name: prepwise rules check
  description: Proves that rule packs keep their invariants, and have no ties, gaps or idle rules.
  entry: prepwise rules check
  args: [rules.yaml]
  language: python
  additional_dependencies: ["z3-solver>=4.13"]
  types: [yaml]
  pass_filenames: false
