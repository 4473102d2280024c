format: 1
description: >-
  Time order, entities and duplicates that the user has not declared. An inference that is harmless when wrong becomes
  a step, and any other one a finding.

thresholds:
  entity_log_ratio:
    value: 3.0
    source: ours
    meaning: Log ratio of joint to chance agreement from which columns are attributes of repeated entities.
  entity_measurements: {value: 3, source: ours, meaning: Continuous attributes that identify an entity.}
  group_count: {value: 30, source: ours, meaning: Contiguous categories from which a column may hold group ids.}

rules:
  - id: dates-order-rows
    when: {table.date_columns: {ge: 1}, model.learns_by: splits, not: {any: [{request.time: true}, {request.portable: true}]}}
    then: {row_order: latest_date}
    priority: 50
    purpose: guard
    because: >-
      No time is declared, but new rows may be later than these, so derived features are tested and cross-fitted forward
      in time, and no projection extrapolates a trend.
    source: ours
    examples:
      - {given: {column.role: datetime, model.family: boosting}, fires: true}
      - {given: {column.role: datetime, model.family: boosting, request.time: true}, fires: false}

  - id: entities-repeat
    when:
      any: [{table.entity_log_ratio: {ge: $entity_log_ratio}}, {table.stable_columns: {ge: $entity_measurements}}]
      not: {any: [{request.groups: true}, {request.portable: true}]}
    then: {row_groups: {entities: {min_log_ratio: $entity_log_ratio, min_measurements: $entity_measurements}}}
    priority: 50
    purpose: guard
    because: >-
      Several columns repeat together, as a patient's attributes do over visits, so such rows do not count as
      independent observations.
    source: ours
    examples:
      - {given: {table.entity_log_ratio: 9}, fires: true}
      - {given: {table.stable_columns: 5}, fires: true}
      - {given: {table.entity_log_ratio: 9, request.groups: true}, fires: false}

  - id: rows-repeat
    when: {table.duplicate_share: {gt: 0}, request.portable: false}
    then: {row_repeats: repeats}
    priority: 50
    purpose: guard
    because: >-
      {table.duplicate_share:%} of the rows repeat another row's inputs, so the fit tests whether they are copies, which
      must share a fold.
    source: ours
    examples:
      - {given: {table.duplicate_share: 0.4, request.portable: false}, fires: true}
      - {given: {table.duplicate_share: 0, request.portable: false}, fires: false}

  - id: may-be-time
    when: {column.sorts_rows: true, column.role: [datetime, numeric, ordinal], not: {request.time: true}}
    then: {finding: time}
    priority: 42
    purpose: guard
    because: >-
      The rows are sorted by it. If it is the time, and new rows will be later, declare it (time=, or --time), so that
      no row is encoded from later ones.
    source: ours
    examples:
      - {given: {column.sorts_rows: true, column.role: datetime}, fires: true}
      - {given: {column.sorts_rows: true, column.role: datetime, request.time: true}, fires: false}

  - id: may-be-groups
    when:
      column.contiguous: true
      column.role: [nominal, identifier]
      column.distinct: {ge: $group_count}
      not: {request.groups: true}
    then: {finding: groups}
    priority: 42
    purpose: guard
    because: >-
      The rows of each of its {column.distinct} values are consecutive. If new rows will have other values, declare it
      as the groups (groups=, or --groups), so that no row is encoded from its own group.
    source: ours
    examples:
      - {given: {column.contiguous: true, column.role: nominal, column.distinct: 400}, fires: true}
      - {given: {column.contiguous: true, column.role: nominal, column.distinct: 4}, fires: false}
