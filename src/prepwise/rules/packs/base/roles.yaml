format: 1
extends: null
description: Inference of each column's role.

thresholds:
  parsed_share: {value: 0.9, source: ours, meaning: Fraction of values that must parse as numbers or dates; the rest are unparseable.}
  few_levels: {value: 20, source: ours, meaning: Up to this many distinct integers stored as text are treated as category codes.}
  unique_share: {value: 0.95, source: ours, meaning: Fraction of distinct values at which a column counts as unique.}
  enough_rows: {value: 30, source: ours, meaning: "With fewer values, uniqueness does not indicate a key or free text."}
  repeated_code: {value: 3, source: ours, meaning: Minimum rows per category in a column of codes.}
  sentence_words: {value: 3, source: ours, meaning: Mean words per value from which strings count as free text.}

facts:
  column.tally:
    meaning: The numbers start at zero and have a long right tail, unlike category codes.
  column.serial:
    meaning: The values are unique strings of one pattern.

rules:
  - id: looks-like-a-tally
    when: {column.min: 0, column.skewness: {gt: 1}}
    then: {column.tally: true}
    priority: 10
    because: The values start at 0 and have a long right tail, with a skewness of {column.skewness}.
    source: ours
    examples:
      - {given: {column.min: 0, column.skewness: 3}, fires: true}
      - {given: {column.min: 1100, column.skewness: 3}, fires: false}

  - id: role-constant
    when:
      any:
        - column.distinct: 0
        - {column.distinct: 1, column.missing_share: 0}
    then: {column.role: constant}
    priority: 85
    because: Every row has the same value, so the column carries no information.
    source: ours
    examples:
      - {given: {column.distinct: 1, column.missing_share: 0}, fires: true}
      - {given: {column.distinct: 1, column.missing_share: 0.4}, fires: false}

  - id: role-sparse
    when: {table.sparse: true}
    then: {column.role: numeric}
    priority: 84
    because: A sparse matrix holds numeric values.
    source: ours
    examples:
      - {given: {table.sparse: true}, fires: true}
      - {given: {table.sparse: false}, fires: false}

  - id: role-filled-or-not
    when: {column.distinct: 1, column.missing_share: {gt: 0}}
    then: {column.role: binary}
    priority: 80
    because: >-
      The column has one distinct value and is {column.missing_share:%} missing, so it only indicates whether the value
      is present.
    source: ours
    examples:
      - {given: {column.distinct: 1, column.missing_share: 0.4}, fires: true}
      - {given: {column.distinct: 2, column.missing_share: 0.4}, fires: false}

  - id: role-dates
    when: {column.date_share: {ge: $parsed_share}}
    then: {column.role: datetime}
    priority: 78
    because: "{column.date_share:%} of the values are dates."
    source: ours
    examples:
      - {given: {column.date_share: 0.98}, fires: true}
      - {given: {column.date_share: 0.5}, fires: false}

  - id: role-compact-dates
    when:
      column.compact_dates: true
      column.epoch: {known: false}
      not: {column.name_hint: [key, code, amount]}
      any: [{column.name_hint: date}, {column.distinct: {gt: $few_levels}}]
    then: {column.role: datetime}
    priority: 77
    because: All {column.distinct} values are digit strings that parse as dates.
    source: ours
    examples:
      - {given: {column.compact_dates: true, column.name_hint: none, column.distinct: 300}, fires: true}
      - {given: {column.compact_dates: true, column.name_hint: code, column.distinct: 300}, fires: false}

  - id: role-counted-time
    when: {column.epoch: {known: true}, column.name_hint: date, column.distinct: {gt: 2}, not: {request.portable: true}}
    then: {column.role: datetime}
    priority: 76
    because: The name suggests a date, and the numbers count {column.epoch} since a spreadsheet or Unix epoch.
    source: ours
    examples:
      - {given: {column.epoch: seconds, column.name_hint: date, column.distinct: 90}, fires: true}
      - {given: {column.epoch: seconds, column.name_hint: none, column.distinct: 90}, fires: false}

  - id: role-binary
    when: {column.distinct: 2}
    then: {column.role: binary}
    priority: 75
    because: The column has two values.
    source: ours
    examples:
      - {given: {column.distinct: 2}, fires: true}
      - {given: {column.distinct: 3}, fires: false}

  - id: role-declared-order
    when: {column.declared_order: true}
    then: {column.role: ordinal}
    priority: 74
    because: Its {column.distinct} categories have a declared order.
    source: ours
    examples:
      - {given: {column.declared_order: true}, fires: true}
      - {given: {column.declared_order: false}, fires: false}

  - id: role-named-key
    when:
      column.name_hint: key
      column.distinct_share: {ge: $unique_share}
      any: [{column.whole: true}, {column.number_share: {lt: $parsed_share}}]
    then: {column.role: identifier}
    priority: 72
    because: The name suggests an ID, and there are {column.distinct} distinct values in {column.present} rows.
    source: ours
    examples:
      - {given: {column.name_hint: key, column.distinct_share: 1, column.whole: true}, fires: true}
      - {given: {column.name_hint: none, column.distinct_share: 1, column.whole: true}, fires: false}

  - id: looks-like-serials
    when:
      column.storage: [text, category]
      column.distinct_share: {ge: $unique_share}
      column.present: {ge: $enough_rows}
      any:
        - {column.zero_padded: true, column.width: {known: true}, column.bare_digits: true}
        - {column.number_share: {lt: 0.5}, column.stems: 1}
        - {column.number_share: {lt: 0.5}, column.words: 1, column.width: {known: true}}
    then: {column.serial: true}
    priority: 10
    because: There are {column.distinct} distinct strings of one pattern in {column.present} rows, like serial numbers.
    source: ours
    examples:
      - given: {column.storage: text, column.distinct_share: 1, column.present: 90, column.number_share: 0, column.stems: 1}
        fires: true
      - given: {column.storage: text, column.distinct_share: 1, column.present: 90, column.number_share: 0, column.stems: 90}
        fires: false

  - id: role-serial-strings
    when: {column.serial: true}
    then: {column.role: identifier}
    priority: 70
    because: Its {column.present} values are {column.distinct} distinct strings of one pattern, like serial numbers.
    source: ours
    examples:
      - {given: {column.serial: true}, fires: true}
      - {given: {column.serial: false}, fires: false}

  - id: role-ordered-words
    when: {column.ordered_words: true}
    then: {column.role: ordinal}
    priority: 66
    because: Its {column.distinct} categories are words or ranges with a known order.
    source: ours
    examples:
      - {given: {column.ordered_words: true}, fires: true}
      - {given: {column.ordered_words: false}, fires: false}

  - id: role-tags
    when: {column.listing: tags}
    then: {column.role: nominal}
    priority: 65
    because: The values are lists of tags.
    source: ours
    examples:
      - {given: {column.listing: tags}, fires: true}
      - {given: {column.listing: numbers}, fires: false}

  - id: role-number-lists
    when:
      column.listing: numbers
      column.number_share: {known: false}
      not: {any: [{request.portable: true}, {request.exportable: true}, {column.name_hint: [key, code]}]}
    then: {column.role: numeric}
    priority: 63
    because: The values are lists of numbers.
    source: ours
    examples:
      - {given: {column.listing: numbers}, fires: true}
      - {given: {column.listing: tags}, fires: false}

  - id: role-padded-codes
    when:
      column.zero_padded: true
      column.bare_digits: true
      column.tally: false  # fixed-width exports pad amounts too
    then: {column.role: nominal}
    priority: 64
    because: Leading zeros mark the {column.distinct} values as codes, not amounts.
    source: ours
    examples:
      - {given: {column.zero_padded: true, column.bare_digits: true, column.min: 1100}, fires: true}
      - {given: {column.zero_padded: true, column.bare_digits: true, column.min: 0, column.skewness: 3}, fires: false}

  - id: role-named-codes
    when:
      column.name_hint: [key, code]
      column.whole: true
      column.storage: [number, text, category]
      not:
        column.distinct: {gt: $few_levels}
        any: [{column.tally: true}, {column.loose_name: true, column.density: {ge: 0.5}, column.min: {gt: 1}}]
      any:
        - column.rows_per_level: {ge: $repeated_code}
        - column.bare_digits: true
    then: {column.role: nominal}
    priority: 62
    because: The name suggests a code, and the {column.distinct} values are integers.
    source: ours
    examples:
      - {given: {column.name_hint: code, column.whole: true, column.storage: number, column.rows_per_level: 30}, fires: true}
      - {given: {column.name_hint: none, column.whole: true, column.storage: number, column.rows_per_level: 30}, fires: false}

  - id: role-digit-strings
    when:
      column.bare_digits: true
      not: {column.name_hint: amount}
      any:
        - column.storage: category
        - {column.distinct: {le: $few_levels}, column.rows_per_level: {ge: 2}}
        - {column.width: {ge: 5}, column.rows_per_level: {ge: $repeated_code}, column.tally: false}
    then: {column.role: nominal}
    priority: 60
    because: The values are strings that repeat {column.distinct} distinct integers, like category codes.
    source: ours
    examples:
      - {given: {column.bare_digits: true, column.storage: text, column.distinct: 6, column.rows_per_level: 50}, fires: true}
      - {given: {column.bare_digits: true, column.storage: text, column.distinct: 60, column.rows_per_level: 5}, fires: false}

  - id: role-numbers
    when: {column.number_share: {ge: $parsed_share}}
    then: {column.role: numeric}
    priority: 50
    because: "{column.number_share:%} of the values are numbers."
    source: ours
    examples:
      - {given: {column.number_share: 0.97}, fires: true}
      - {given: {column.number_share: 0.5}, fires: false}

  - id: role-dates-with-a-marker
    when:
      column.date_share: {gt: 0}
      column.min: {known: false}
      column.stray_levels: {le: 2}
      column.distinct: {gt: $few_levels}
    then: {column.role: datetime}
    priority: 49
    because: Of {column.distinct} distinct values only {column.stray_levels} are not dates; those denote missing values.
    source: ours
    examples:
      - {given: {column.date_share: 0.3, column.stray_levels: 1, column.distinct: 150}, fires: true}
      - {given: {column.date_share: 0.3, column.stray_levels: 90, column.distinct: 150}, fires: false}

  - id: role-numbers-with-a-marker
    when:
      column.min: {known: true}
      column.stray_levels: {le: 2}
      column.distinct: {gt: $few_levels}
    then: {column.role: numeric}
    priority: 48
    because: >-
      Of {column.distinct} distinct values only {column.stray_levels} are not numbers; those denote missing values.
    source: ours
    examples:
      - {given: {column.min: 3, column.stray_levels: 1, column.distinct: 150}, fires: true}
      - {given: {column.min: 3, column.stray_levels: 2, column.distinct: 4}, fires: false}

  - id: role-free-text
    when:
      column.present: {ge: $enough_rows}
      any:
        - column.distinct_share: {ge: $unique_share}
        - {column.distinct_share: {gt: 0.5}, column.words: {ge: $sentence_words}}
    then: {column.role: text}
    priority: 40
    because: There are {column.distinct} distinct texts in {column.present} rows, of {column.words} words on average.
    source: ours
    examples:
      - {given: {column.present: 200, column.distinct_share: 0.8, column.words: 9}, fires: true}
      - {given: {column.present: 200, column.distinct_share: 0.1, column.words: 9}, fires: false}

  - id: role-levels
    then: {column.role: nominal}
    priority: 10
    because: The values are {column.distinct} categories with no known order.
    source: ours
    examples:
      - {given: {column.storage: text}, fires: true}
