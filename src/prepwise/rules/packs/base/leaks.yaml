format: 1
description: Target leakage that the dependence on a single column does not show.

thresholds:
  leak_pair_purity: {value: 0.9, source: ours, meaning: Fraction of classification errors removed from which a pair of columns is a suspected leak.}
  leak_pair_gain: {value: 0.8, source: ours, meaning: Fraction of the better column's own error that such a pair must remove.}
  leak_auc: {value: 0.99, source: ours, meaning: AUC from which a single column is a suspected leak.}
  leak_fill_share: {value: 0.3, source: ours, meaning: Fraction of one outcome's rows from which a column that is filled only for it is a suspected leak.}
  leak_later_share: {value: 0.02, source: ours, meaning: Fraction of dates after the time column from which a column is a suspected leak.}
  leak_order_share: {value: 0.4, source: ours, meaning: Fraction of the target's variance or errors from which a running number orders the target.}

facts:
  column.running_number:
    meaning: The values are unique integers that were probably assigned in sequence.

rules:
  - id: leaks-with-partner
    when:
      column.pair_gain: {ge: $leak_pair_gain}
      any:
        - column.pair_score: {ge: $leak_share}
        - {task.kind: classification, column.pair_score: {ge: $leak_pair_purity}}
      not: {column.role: [identifier, constant]}
    then: {finding: {kind: leak, severity: warning}}
    priority: 80
    because: >-
      The {column.pair_operation} of this column and {column.pair_partner} explains {column.pair_score:%} of the target,
      so one of them may leak it. Are both available at prediction time?
    source: ours
    examples:
      - {given: {task.kind: regression, column.pair_score: 1, column.pair_gain: 1}, fires: true}
      - {given: {task.kind: regression, column.pair_score: 0.9, column.pair_gain: 0.8}, fires: false}

  - id: leaks-by-ranking
    when:
      task.kind: classification
      column.target_auc: {ge: $leak_auc}
      column.target_purity: {lt: $leak_purity}
      not: {column.role: [identifier, constant]}
    then: {finding: {kind: leak, severity: warning}}
    priority: 80
    because: >-
      This column alone reaches an AUC of {column.target_auc}, so it may leak the target. Is it available at prediction
      time?
    source: ours
    examples:
      - {given: {task.kind: classification, column.target_auc: 0.995, column.target_purity: 0.9}, fires: true}
      - {given: {task.kind: classification, column.target_auc: 0.95, column.target_purity: 0.7}, fires: false}

  - id: leaks-by-presence
    when:
      column.outcome_fill_share: {ge: $leak_fill_share}
      not: {any: [{column.role: [identifier, constant]}, {column.target_purity: {ge: $leak_purity}}]}
    then: {finding: {kind: leak, severity: warning}}
    priority: 80
    because: >-
      It has a value in {column.outcome_fill_share:%} of the rows with one outcome and in almost no others, so it may
      leak the target. Is it filled in only after the outcome?
    source: ours
    examples:
      - {given: {column.outcome_fill_share: 0.6, column.role: nominal}, fires: true}
      - {given: {column.outcome_fill_share: 0.1, column.role: nominal}, fires: false}

  - id: leaks-later-date
    when: {column.after_time_share: {ge: $leak_later_share}, column.role: datetime}
    then: {finding: {kind: leak, severity: warning}}
    priority: 80
    because: >-
      {column.after_time_share:%} of its dates are later than the row's time, so it may leak the future. Is it
      scheduled in advance, or recorded afterwards?
    source: ours
    examples:
      - {given: {column.after_time_share: 0.6, column.role: datetime}, fires: true}
      - {given: {column.after_time_share: 0, column.role: datetime}, fires: false}

  - id: looks-like-running-number
    when:
      column.whole: true
      column.distinct_share: {ge: 0.99}
      column.present: {ge: $enough_rows}
      any: [{column.density: {ge: 0.1}}, {column.sorts_rows: true}, {column.name_hint: key}]
    then: {column.running_number: true}
    priority: 10
    because: It holds {column.distinct} unique integers that are dense, sorted or named like a key.
    source: ours
    examples:
      - {given: {column.whole: true, column.distinct_share: 1, column.present: 99, column.density: 0.5}, fires: true}
      - {given: {column.whole: true, column.distinct_share: 0.5, column.present: 99, column.density: 1}, fires: false}

  - id: leaks-by-order
    when:
      column.running_number: true
      column.role: numeric
      column.is_time: {known: false}
      any: &orders-target
        - {task.kind: classification, column.target_purity: {ge: $leak_order_share}}
        - {task.kind: regression, column.target_r2: {ge: $leak_order_share}}
    then: {finding: {kind: leak, severity: warning}}
    priority: 79
    because: >-
      It is a running number that orders the target, so it may leak how the table was assembled. Declare it an
      identifier, or name it as the time.
    source: ours
    examples:
      - {given: {column.running_number: true, column.role: numeric, task.kind: regression, column.target_r2: 0.7}, fires: true}
      - {given: {column.running_number: true, column.role: numeric, task.kind: regression, column.target_r2: 0.1}, fires: false}

  - id: identifier-orders-target
    when:
      column.running_number: true
      column.role: identifier
      any: *orders-target
    then: {finding: leak}
    priority: 45
    because: It is a running number that orders the target, and would leak it if it were not dropped.
    source: ours
    examples:
      - {given: {column.running_number: true, column.role: identifier, task.kind: regression, column.target_r2: 0.7}, fires: true}
      - {given: {column.running_number: true, column.role: numeric, task.kind: regression, column.target_r2: 0.7}, fires: false}
