format: 1
description: Data problems to report. A warning is repeated at fit, since the result could be misleading.

thresholds:
  leak_share: {value: 0.98, source: ours, meaning: Fraction of a continuous target's variance from which a single column is a suspected leak.}
  leak_purity: {value: 0.95, source: ours, meaning: Fraction of classification errors removed from which a single column is a suspected leak.}
  heavy_missing: {value: 0.5, source: ours, meaning: Fraction of missing values from which a column is mostly imputed.}
  redundant_correlation: {value: 0.98, source: ours, meaning: Correlation from which two columns are redundant.}
  imbalance_ratio: {value: 9, source: ours, meaning: Ratio of the largest class to the smallest from which accuracy is misleading.}
  rows_to_split: {value: 5, source: ours, meaning: Rows that a class needs to appear in each of five folds.}

rules:
  - id: leaks-quantity
    when: {task.kind: regression, column.target_r2: {ge: $leak_share}, not: {column.role: [identifier, constant]}}
    then: {finding: {kind: leak, severity: warning}}
    priority: 80
    because: >-
      This column alone explains {column.target_r2:%} of the target's variance, so it may leak the target. Is it
      available at prediction time?
    source: ours
    examples:
      - {given: {task.kind: regression, column.target_r2: 1}, fires: true}
      - {given: {task.kind: regression, column.target_r2: 0.8}, fires: false}

  - id: leaks-classes
    when: {task.kind: classification, column.target_purity: {ge: $leak_purity}, not: {column.role: [identifier, constant]}}
    then: {finding: {kind: leak, severity: warning}}
    priority: 80
    because: >-
      This column alone removes {column.target_purity:%} of the classification errors, so it may leak the target. Is it
      available at prediction time?
    source: ours
    examples:
      - {given: {task.kind: classification, column.target_purity: 1}, fires: true}
      - {given: {task.kind: classification, column.target_purity: 0.8}, fires: false}

  - id: gaps-in-target
    when: {target.missing: {gt: 0}}
    then: {finding: {kind: target_gaps, severity: warning}}
    priority: 75
    because: The target is missing in {target.missing} of {table.rows} rows. Drop those rows before fitting.
    source: ours
    examples:
      - {given: {target.missing: 6}, fires: true}
      - {given: {target.missing: 0}, fires: false}

  - id: subtotal-rows
    when: {column.subtotal_rows: {ge: 1}}
    then: {finding: {kind: subtotal, severity: warning}}
    priority: 75
    because: >-
      This column labels {column.subtotal_rows} row(s) as a subtotal or total of other rows. They are not observations,
      and would distort the model. Drop those rows before fitting.
    source: ours
    examples:
      - {given: {column.subtotal_rows: 4}, fires: true}
      - {given: {column.role: nominal}, fires: false}

  - id: class-too-rare
    when: {task.kind: classification, target.smallest_class: {lt: $rows_to_split}}
    then: {finding: {kind: rare_class, severity: warning}}
    priority: 70
    because: The target's rarest class has {target.smallest_class} row(s), too few to split into training and test sets.
    source: ours
    examples:
      - {given: {task.kind: classification, target.smallest_class: 1}, fires: true}
      - {given: {task.kind: regression, target.smallest_class: 1}, fires: false}

  - id: classes-imbalanced
    when: {task.kind: classification, target.imbalance: {ge: $imbalance_ratio}}
    then: {finding: imbalance}
    priority: 65
    because: >-
      The classes are imbalanced: the largest is {target.imbalance} times the smallest.
      Judge the model by AUC or recall, not accuracy.
    source: ours
    examples:
      - {given: {task.kind: classification, target.imbalance: 30}, fires: true}
      - {given: {task.kind: classification, target.imbalance: 2}, fires: false}

  - id: day-or-month-first
    when: {column.role: datetime, column.ambiguous_order: true, column.declared_format: false}
    then: {finding: {kind: ambiguous, severity: warning}}
    priority: 60
    because: >-
      The dates are ambiguous: day and month could come in either order. Dates with dots are parsed day first, and
      others month first, unless more values parse in another order. Declare the format as dmy or mdy (formats=, or
      --read-as).
    source: ours
    examples:
      - {given: {column.role: datetime, column.ambiguous_order: true, column.declared_format: false}, fires: true}
      - {given: {column.role: datetime, column.ambiguous_order: true, column.declared_format: true}, fires: false}

  - id: decimal-or-thousands
    when: {column.role: numeric, column.ambiguous_decimal: true, column.declared_format: false}
    then: {finding: {kind: ambiguous, severity: warning}}
    priority: 60
    because: >-
      Numbers such as 1,234 or 1.234 are ambiguous. A comma is parsed as a thousands separator, and a dot as a decimal
      point. Declare the format as decimal_point or decimal_comma (formats=, or --read-as).
    source: ours
    examples:
      - {given: {column.role: numeric, column.ambiguous_decimal: true, column.declared_format: false}, fires: true}
      - {given: {column.role: numeric, column.ambiguous_decimal: false}, fires: false}

  - id: century-unknown
    when: {column.role: datetime, column.ambiguous_century: true}
    then: {finding: {kind: ambiguous, severity: warning}}
    priority: 60
    because: >-
      The years have two digits, so the century is inferred: the one that keeps them contiguous and ends before 2050.
      Write all four digits if that is wrong.
    source: ours
    examples:
      - {given: {column.role: datetime, column.ambiguous_century: true}, fires: true}
      - {given: {column.role: datetime}, fires: false}

  - id: hours-or-minutes
    when: {column.ambiguous_clock: true, not: {column.role: [identifier, excluded]}}
    then: {finding: {kind: ambiguous, severity: warning}}
    priority: 60
    because: >-
      Some times have fewer components than others, which could be hours and minutes or minutes and seconds. Write all
      three components.
    source: ours
    examples:
      - {given: {column.role: numeric, column.ambiguous_clock: true}, fires: true}
      - {given: {column.role: numeric}, fires: false}

  - id: choices-or-decimals
    when: {column.listing: tags, column.decimal_comma: true, column.number_share: 1}
    then: {finding: {kind: ambiguous, severity: warning}}
    priority: 60
    because: >-
      The comma in values such as 2,5 seems to be a list separator. If it is a decimal comma, declare the format as
      decimal_comma (formats=, or --read-as).
    source: ours
    examples:
      - {given: {column.listing: tags, column.decimal_comma: true, column.number_share: 1}, fires: true}
      - {given: {column.decimal_comma: true, column.number_share: 1}, fires: false}

  - id: read-as-bounds
    when: {column.role: numeric, column.bounds: true}
    then: {finding: {kind: bounds, severity: warning}}
    priority: 56
    because: Some values are only a bound, such as <10, and are parsed as that number.
    source: ours
    examples:
      - {given: {column.role: numeric, column.bounds: true}, fires: true}
      - {given: {column.role: numeric}, fires: false}

  - id: mixed-units
    when:
      column.units: {gt: 1}
      any:
        - column.role: numeric
        - {column.units: {le: 4}, column.distinct: {gt: $few_levels}, column.number_share: {ge: 0.4}}
    then: {finding: {kind: units, severity: warning}}
    priority: 55
    because: >-
      The numbers have {column.units} different units, which cannot be converted automatically. Convert them to one
      unit.
    source: ours
    examples:
      - {given: {column.units: 2, column.distinct: 200, column.number_share: 0.6}, fires: true}
      - {given: {column.units: 1, column.distinct: 200, column.number_share: 1}, fires: false}

  - id: order-unknown
    when:
      column.role: ordinal
      column.declared_order: false
      not: {any: [{column.ordered_words: true}, {column.number_share: {ge: $parsed_share}}, {column.private: true}]}
    then: {finding: {kind: order, severity: warning}}
    priority: 55
    because: >-
      The order of its {column.distinct} categories is unknown, so they are sorted alphabetically. Pass the ordered
      categories as its role.
    source: ours
    examples:
      - {given: {column.role: ordinal, column.declared_order: false, column.number_share: 0}, fires: true}
      - {given: {column.role: ordinal, column.declared_order: true, column.number_share: 0}, fires: false}

  - id: counts-the-rows
    when:
      column.role: numeric
      column.distinct_share: 1
      column.density: 1
      column.present: {ge: $enough_rows}
    then: {finding: {kind: identifier, severity: warning}}
    priority: 50
    because: >-
      It holds {column.distinct} unique consecutive integers, like a row number. If it is one, declare it an identifier.
    source: ours
    examples:
      - {given: {column.role: numeric, column.distinct_share: 1, column.density: 1, column.present: 99}, fires: true}
      - {given: {column.role: numeric, column.distinct_share: 1, column.density: 0.1, column.present: 99}, fires: false}

  - id: left-out-on-a-guess
    when:
      column.role: identifier
      column.serial: true
      not: {any: [{column.name_hint: key}, {column.private: true}, {column.personal_format_share: {ge: $personal_format_share}}]}
    then: {finding: {kind: identifier, severity: warning}}
    priority: 46
    because: >-
      Its {column.distinct} values look like serial numbers, so it is dropped. If it is informative, declare its role.
    source: ours
    examples:
      - {given: {column.role: identifier, column.storage: text, column.distinct_share: 1, column.present: 90, column.number_share: 0, column.stems: 1}, fires: true}
      - {given: {column.role: identifier, column.storage: number}, fires: false}

  - id: may-be-unix-time
    when:
      column.role: numeric
      column.epoch: [seconds, milliseconds, microseconds, nanoseconds]
      column.name_hint: none
    then: {finding: role}
    priority: 44
    because: Its numbers could be Unix timestamps, in {column.epoch} since 1970. If so, declare the role datetime.
    source: ours
    examples:
      - {given: {column.role: numeric, column.epoch: seconds, column.name_hint: none}, fires: true}
      - {given: {column.role: numeric, column.epoch: days, column.name_hint: none}, fires: false}

  - id: list-not-split
    when:
      column.listing: {known: true}
      column.role: [nominal, text]
      any: [{request.portable: true}, {request.exportable: true}]
    then: {finding: {kind: list, severity: warning}}
    priority: 47
    because: >-
      The values are lists, which a portable or exportable pipeline cannot split. Put each item in a separate column.
    source: ours
    examples:
      - {given: {column.listing: tags, column.role: nominal, request.portable: true}, fires: true}
      - {given: {column.listing: tags, column.role: nominal}, fires: false}

  - id: is-identifier
    when: {column.role: identifier}
    then: {finding: identifier}
    priority: 45
    because: It is an identifier, with {column.distinct} distinct values, and is dropped.
    source: ours
    examples:
      - {given: {column.role: identifier}, fires: true}
      - {given: {column.role: text}, fires: false}

  - id: is-duplicate
    when: {column.duplicate_of: {known: true}, not: {column.role: [identifier, constant]}}
    then: {finding: duplicate}
    priority: 40
    because: It duplicates {column.duplicate_of}.
    source: sklearn preprocessing tour, redundant columns
    examples:
      - {given: {column.duplicate_of: age}, fires: true}
      - {given: {column.role: numeric}, fires: false}

  - id: is-redundant
    when:
      column.role: [numeric, ordinal, binary]
      column.twin_correlation: {ge: $redundant_correlation}
      column.duplicate_of: {known: false}
    then: {finding: redundant}
    priority: 35
    because: It is nearly redundant, with a correlation of {column.twin_correlation} to {column.twin}.
    source: sklearn preprocessing tour, redundant columns
    examples:
      - {given: {column.role: numeric, column.twin_correlation: 0.999}, fires: true}
      - {given: {column.role: numeric, column.twin_correlation: 0.6}, fires: false}

  - id: mostly-missing
    when: {column.missing_share: {ge: $heavy_missing}, not: {column.role: excluded}}
    then: {finding: missing}
    priority: 30
    because: "{column.missing_share:%} of its values are missing."
    source: ours
    examples:
      - {given: {column.missing_share: 0.8}, fires: true}
      - {given: {column.missing_share: 0.1}, fires: false}

  - id: has-sentinel
    when: {column.role: [numeric, ordinal], column.sentinel: {known: true}}
    then: {finding: sentinel}
    priority: 25
    because: The value {column.sentinel} lies far outside the others, so it may be a sentinel for missing values.
    source: ours
    examples:
      - {given: {column.role: numeric, column.sentinel: -999}, fires: true}
      - {given: {column.role: numeric}, fires: false}

  - id: has-strays
    when: {column.role: numeric, column.stray_levels: {gt: 0}, column.number_share: {gt: 0, lt: 1}}
    then: {finding: strays}
    priority: 20
    because: Only {column.number_share:%} of its values are numbers; the unparseable values are treated as missing.
    source: ours
    examples:
      - {given: {column.role: numeric, column.stray_levels: 2, column.number_share: 0.97}, fires: true}
      - {given: {column.role: numeric, column.stray_levels: 0, column.number_share: 1}, fires: false}
