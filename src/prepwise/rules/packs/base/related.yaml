format: 1
description: Related tables. The minimal aggregates, and problems with keys, times and leakage.

thresholds:
  few_matches: {value: 0.5, source: ours, meaning: Fraction of matching keys below which a join may be wrong.}
  very_few_matches: {value: 0.1, source: ours, meaning: The same where nearly all keys of the related table match.}
  copy_purity: {value: 0.999, source: ours, meaning: Purity from which a two-valued lookup column counts as a recoded target.}

rules:
  - id: role-row-count
    when: {column.relation_part: key, column.aggregated: true}
    then: {column.role: numeric}
    priority: 87
    because: The key stands for the number of related rows that a main row sees, {column.rows_per_key} on average.
    source: ours
    examples:
      - {given: {column.relation_part: key, column.aggregated: true}, fires: true}
      - {given: {column.relation_part: value, column.aggregated: true}, fires: false}

  - id: role-lookup-key
    when: {column.relation_part: key, column.relation: lookup}
    then: {column.role: identifier}
    priority: 86
    because: It is the key of a lookup, and repeats the main table's key.
    source: ours
    examples:
      - {given: {column.relation_part: key, column.relation: lookup}, fires: true}
      - {given: {column.relation_part: value, column.relation: lookup}, fires: false}

  - id: role-numeric-time
    when: {column.relation_part: time, column.number_share: {ge: $parsed_share}, not: {column.declared_order: true}}
    then: {column.role: numeric}
    priority: 83
    because: It is the time of a history, and {column.number_share:%} of its values are numbers.
    source: ours
    examples:
      - {given: {column.relation_part: time, column.number_share: 1}, fires: true}
      - {given: {column.relation_part: time, column.number_share: 0}, fires: false}

  - id: count-related-rows
    when: {column.relation_part: key, column.aggregated: true}
    then: {derive: aggregate_rows}
    priority: 70
    because: A main row matches {column.rows_per_key} related rows on average, and their count may be informative.
    source: ours
    examples:
      - {given: {column.relation_part: key, column.aggregated: true}, fires: true}
      - {given: {column.relation_part: key, column.relation: lookup}, fires: false}

  - id: aggregate-related-values
    when: {column.relation_part: [time, value], column.aggregated: true}
    then: {derive: aggregate}
    priority: 70
    because: A main row matches {column.rows_per_key} related rows on average, and a model needs one value per row.
    source: ours
    examples:
      - {given: {column.relation_part: value, column.aggregated: true}, fires: true}
      - {given: {column.relation_part: value, column.relation: lookup}, fires: false}

  - id: related-holds-target
    when:
      column.relation: [lookup, one_to_many]
      not: {column.role: excluded}
      any:
        - column.holds_target: true
        - {column.role: binary, column.target_purity: {ge: $copy_purity}, column.main_rows_per_key: 1}
    then: {finding: {kind: leak, severity: error}}
    priority: 85
    because: >-
      It seems to hold the target of the main rows, and its table has no time that would hide a row's own outcome. Give
      Related a time=, and a delay= until an outcome is known, or name the column in exclude=.
    source: ours
    examples:
      - {given: {column.relation: one_to_many, column.holds_target: true}, fires: true}
      - {given: {column.relation: one_to_many}, fires: false}

  - id: history-repeats-target
    when: {column.relation: history, column.holds_target: true, not: {column.role: excluded}}
    then: {finding: {kind: leak, severity: warning}}
    priority: 80
    because: >-
      Its latest earlier value equals the main row's own target in nearly every row. If an outcome becomes known later
      than its time, give Related a delay=.
    source: ours
    examples:
      - {given: {column.relation: history, column.holds_target: true}, fires: true}
      - {given: {column.relation: history}, fires: false}

  - id: untimed-related-dates
    when: {column.relation: [lookup, one_to_many], column.relation_part: value, column.role: datetime}
    then: {finding: {kind: untimed, severity: warning}}
    priority: 77
    because: >-
      It holds dates, but its table has no time=, so every row counts as always known. If the date says when a row
      became known, pass it to Related as time=; otherwise the model may learn from the future.
    source: ours
    examples:
      - {given: {column.relation: one_to_many, column.relation_part: value, column.role: datetime}, fires: true}
      - {given: {column.relation: history, column.relation_part: value, column.role: datetime}, fires: false}

  - id: few-keys-match
    when:
      column.relation_part: key
      column.matched_fraction: {lt: $few_matches}
      any:
        - column.referenced_fraction: {lt: $few_matches}
        - column.matched_fraction: {lt: $very_few_matches}
        - column.relation: lookup
    then: {finding: {kind: few_matches, severity: warning}}
    priority: 76
    because: >-
      Only {column.matched_fraction:%} of the main rows match a key of this table. Check that both tables write the key
      alike; leading zeros and letter case are significant.
    source: ours
    examples:
      - {given: {column.relation_part: key, column.matched_fraction: 0.05}, fires: true}
      - {given: {column.relation_part: key, column.matched_fraction: 0.9}, fires: false}

  - id: related-namesake-of-excluded
    when: {column.excluded_namesake: {known: true}, not: {column.role: [identifier, constant, excluded]}}
    then: {finding: {kind: stand_in, severity: warning}}
    priority: 78
    because: The main table's column {column.excluded_namesake} is excluded, but this one is used. Should it be excluded too?
    source: ours
    examples:
      - {given: {column.excluded_namesake: gender, column.role: nominal}, fires: true}
      - {given: {column.excluded_namesake: gender, column.role: excluded}, fires: false}
