# What holds for every model in a made-up company. Teams extend this pack.
extends: default@0.2.0

facts:
  column.protected: {meaning: The column holds personal data or a protected attribute.}

rules:
  - id: mark-protected
    when: {column.name: {like: ["pii_*", sex, gender, race]}}
    then: {column.protected: true}
    owner: privacy team

  - id: drop-protected
    when: {column.protected: true}
    then: {parse: drop}
    priority: 900
    because: The column is protected, so no model may see it.
    owner: privacy team

invariants:
  - id: never-protected
    when: {column.protected: true}
    always: {parse: drop}
    because: Protected data may not reach a model.
    owner: privacy team
