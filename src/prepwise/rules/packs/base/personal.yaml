format: 1
description: Personal identifiers are dropped, so that no fitted pipeline or export stores them.

thresholds:
  personal_format_share: {value: 0.5, source: ours, meaning: Fraction of distinct values with a personal format from which a column is dropped.}

rules:
  - id: role-personal-identifier
    when: {column.personal_format_share: {ge: $personal_format_share}}
    then: {column.role: identifier}
    priority: 82
    because: "{column.personal_format_share:%} of the distinct values are personal data, in the format {column.personal_format}."
    source: ours
    examples:
      - {given: {column.personal_format_share: 1, column.personal_format: email}, fires: true}
      - {given: {column.personal_format_share: 0.1, column.personal_format: card}, fires: false}

  - id: personal-identifier-dropped
    when:
      column.role: identifier
      column.personal_format_share: {ge: $personal_format_share}
      column.private: {known: false}
    then: {finding: {kind: personal_data, severity: warning}}
    priority: 48
    because: >-
      Its values are personal data, in the format {column.personal_format}, so it is dropped and not stored. To use it,
      declare its role.
    source: ours
    examples:
      - {given: {column.role: identifier, column.personal_format_share: 1}, fires: true}
      - {given: {column.role: nominal, column.personal_format_share: 1}, fires: false}
