format: 1
description: How each role is parsed, and the minimal preprocessing that lets any model fit. Other packs outrank these.

thresholds:
  fine_spread: {value: 1.0e-4, source: ours, meaning: "Below this range, or range over magnitude, 32-bit floats lose a column's precision."}
  huge_value: {value: 1.0e+15, source: ours, meaning: Above this magnitude sums of squares overflow 32-bit floats.}

facts:
  column.fragile:
    meaning: The column's unit or offset would make a model lose its variation, or overflow, unless it is rescaled.

rules:
  - id: drop-unusable
    when: {column.role: [identifier, constant]}
    then: {parse: drop}
    priority: 30
    because: >-
      A key or a constant carries no information about new rows. The count of distinct values is {column.distinct}.
    source: ours
    examples:
      - {given: {column.role: identifier}, fires: true}
      - {given: {column.role: numeric}, fires: false}

  - id: parse-sparse
    when: {table.sparse: true, model.accepts_sparse: true, column.role: [numeric, ordinal, binary]}
    then: {parse: sparse, impute: zero}
    priority: 25
    because: "{model.name} accepts sparse input, so the table stays sparse."
    source: ours
    examples:
      - {given: {table.sparse: true, model.accepts_sparse: true, column.role: numeric}, fires: true}
      - {given: {table.sparse: true, model.accepts_sparse: false, column.role: numeric}, fires: false}

  - id: parse-ranks
    when:
      any:
        - {column.role: [numeric, ordinal], column.declared_order: true}
        - {column.role: [numeric, ordinal], column.ordered_words: true}
        - {column.role: ordinal, not: {column.number_share: {ge: $parsed_share}}}
    then: {parse: rank}
    priority: 20
    because: The {column.distinct} categories have an order, which ordinal encoding as 1, 2, 3 preserves.
    source: ours
    examples:
      - {given: {column.role: ordinal, column.number_share: 0}, fires: true}
      - {given: {column.role: ordinal, column.number_share: 1}, fires: false}

  - id: parse-flags
    when:
      column.role: binary
      any: [{column.storage: [text, category]}, {column.distinct: 1}]
    then: {parse: flag}
    priority: 20
    because: A column with two values needs only one feature.
    source: ours
    examples:
      - {given: {column.role: binary, column.storage: text}, fires: true}
      - {given: {column.role: binary, column.storage: number, column.distinct: 2}, fires: false}

  - id: parse-numbers
    when: {column.role: [numeric, ordinal, binary]}
    then: {parse: number}
    priority: 10
    because: The values are parsed as numbers.
    source: ours
    examples:
      - {given: {column.role: numeric}, fires: true}
      - {given: {column.role: text}, fires: false}

  - id: parse-number-lists
    when: {column.role: numeric, column.listing: numbers, column.number_share: {known: false}}
    then: {parse: number_list}
    priority: 21
    because: Each value is a list of several numbers.
    source: ours
    examples:
      - {given: {column.role: numeric, column.listing: numbers}, fires: true}
      - {given: {column.role: numeric}, fires: false}

  - id: parse-labels
    when: {column.role: [nominal, text]}
    then: {parse: label}
    priority: 10
    because: The values are parsed as categories, ignoring surrounding whitespace.
    source: ours
    examples:
      - {given: {column.role: nominal}, fires: true}
      - {given: {column.role: numeric}, fires: false}

  - id: parse-dates
    when: {column.role: datetime}
    then: {parse: date, scale: standardize}
    priority: 10
    because: A model needs numbers, so a date becomes the time elapsed and parts such as the month and the weekday.
    source: ours
    examples:
      - {given: {column.role: datetime}, fires: true}
      - {given: {column.role: numeric}, fires: false}

  - id: fill-numbers
    when: {column.role: [numeric, ordinal, datetime]}
    then: {impute: median}
    priority: 10
    because: >-
      New rows may have missing values, which are imputed with the training median. Here {column.missing_share:%} of the
      values are missing.
    source: ours
    examples:
      - {given: {column.role: numeric}, fires: true}
      - {given: {column.role: nominal}, fires: false}

  - id: fill-flags
    when: {column.role: binary}
    then: {impute: mean}
    priority: 10
    because: >-
      New rows may have missing values or a third value. Those are imputed with the training mean, which favours neither
      value.
    source: ours
    examples:
      - {given: {column.role: binary}, fires: true}
      - {given: {column.role: numeric}, fires: false}

  - id: encode-labels
    when: {column.role: [nominal, text]}
    then: {encode: dummies}
    priority: 10
    because: The {column.distinct} categories have no order, so each common one gets a one-hot feature.
    source: ours
    examples:
      - {given: {column.role: nominal}, fires: true}
      - {given: {column.role: ordinal}, fires: false}

  - id: encode-text
    when: {column.role: text}
    then: {encode: ngrams}
    priority: 15
    because: Complete texts seldom repeat ({column.distinct} distinct values here), so character n-grams are counted.
    source: ours
    examples:
      - {given: {column.role: text}, fires: true}
      - {given: {column.role: nominal}, fires: false}

  - id: text-not-exported
    when: {column.role: text, column.listing: {known: false}, request.exportable: true}
    then: {finding: {kind: text, severity: warning}}
    priority: 47
    because: >-
      It is free text, whose words SQL and ONNX cannot read, so with exportable=True the model gets little or nothing from
      it. Compare the score without exportable (--exportable).
    source: ours
    examples:
      - {given: {column.role: text, request.exportable: true}, fires: true}
      - {given: {column.role: text}, fires: false}

  - id: encode-tags
    when: {column.role: [nominal, text], column.listing: tags}
    then: {encode: tags}
    priority: 57
    because: The values are lists, and each tag is encoded separately.
    source: ours
    examples:
      - {given: {column.role: nominal, column.listing: tags}, fires: true}
      - {given: {column.role: nominal}, fires: false}

  - id: fragile
    when:
      column.role: [numeric, ordinal, binary]
      any:
        - column.range: {gt: 0, lt: $fine_spread}
        - column.relative_range: {gt: 0, lt: $fine_spread}
        - column.magnitude: {gt: $huge_value}
    then: {column.fragile: true}
    priority: 10
    because: The column has a range of {column.range} at a magnitude of {column.magnitude}.
    source: ours
    examples:
      - {given: {column.role: numeric, column.range: 1.0e-9}, fires: true}
      - {given: {column.role: numeric, column.range: 40, column.relative_range: 0.5}, fires: false}

  - id: rescale-fragile
    when: {column.fragile: true}
    then: {scale: minmax}
    priority: 15
    because: >-
      The column has a range of {column.range} at a magnitude of {column.magnitude}, which models lose to rounding
      error.
    source: ours
    examples:
      - {given: {column.fragile: true}, fires: true}
      - {given: {column.fragile: false}, fires: false}

  - id: keep-nonnegative
    when:
      model.accepts_negative: false
      column.role: [numeric, ordinal, binary, datetime]
      not: {column.min: {ge: 0}}
    then: {scale: {minmax: {clip: true}}}
    priority: 16
    because: "{model.name} does not accept negative values, so the column is scaled to [0, 1]."
    source: ours
    examples:
      - {given: {model.accepts_negative: false, column.role: numeric, column.min: -2}, fires: true}
      - {given: {model.accepts_negative: false, column.role: numeric, column.min: 0}, fires: false}
