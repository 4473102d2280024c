format: 1
description: Categories and text.

thresholds:
  many_levels: {value: 30, source: ours, meaning: Categories above which a column is target-encoded.}
  testable_rows: {value: 5, source: ours, meaning: Rows per category below which categories count as rare.}
  rare_level_evidence: {value: 3.0, source: ours, meaning: Minimum z-score on held-out rows for a column with fewer rows per category to be stored.}
  level_rows: {value: 10, source: ours, meaning: Rows that a category needs for a one-hot feature beside the target encoding.}

rules:
  - id: many-levels-effects
    when:
      column.role: nominal
      column.distinct: {gt: $many_levels}
      not: {model.family: discriminant, model.is_linear: false}
    then: {encode: [effects, {dummies: {max_levels: $many_levels, min_rows: $level_rows}}]}
    priority: 50
    because: >-
      One feature for each of {column.distinct} categories would be estimated from few rows, so the column is
      target-encoded, and only the common categories are one-hot encoded.
    source: ours
    examples:
      - {given: {column.role: nominal, column.distinct: 200}, fires: true}
      - {given: {column.role: nominal, column.distinct: 6}, fires: false}

  - id: many-levels-need-signal
    when:
      column.role: nominal
      column.distinct: {gt: $many_levels}
      column.rows_per_level: {ge: $testable_rows}
      column.listing: {known: false}
      not: {model.family: boosting}
    then: {shape: screen}
    priority: 50
    because: >-
      With {column.distinct} categories a model can fit noise, so the fit keeps the column only if it predicts held-out
      rows.
    source: ours
    examples:
      - {given: {column.role: nominal, column.distinct: 200, column.rows_per_level: 20, model.family: linear}, fires: true}
      - {given: {column.role: nominal, column.distinct: 6, column.rows_per_level: 20, model.family: linear}, fires: false}

  - id: forest-effects
    when:
      column.role: nominal
      model.family: forest
      table.rows: {ge: $scout_rows}
      table.date_columns: 0  # later rows bring new categories, for which a target encoding alone misleads the forest
      # With a declared time or groups every category is cross-fitted, so a few one-hot features identify them better.
      any: [{column.distinct: {gt: $few_levels}}, {not: {any: [{request.time: true}, {request.groups: true}]}}]
    then: {encode: {effects: {large_rows: $large_category_rows}}}
    priority: 54
    because: >-
      {model.name} grows deep trees, which would overfit one-hot features of the {column.distinct} categories, so the
      column is only target-encoded.
    source: ours
    examples:
      - {given: {column.role: nominal, model.family: forest, table.rows: 9000, table.date_columns: 0}, fires: true}
      - {given: {column.role: nominal, model.family: forest, table.rows: 900}, fires: false}

  - id: rare-levels-need-signal
    when:
      column.role: nominal
      column.distinct: {gt: $many_levels}
      column.rows_per_level: {lt: $testable_rows}
      column.listing: {known: false}
    then: {shape: {screen: {evidence: $rare_level_evidence}}}
    priority: 50
    purpose: guard
    because: >-
      Its {column.distinct} categories are rare and may identify people, so the fit stores them only if they predict
      held-out rows.
    source: ours
    examples:
      - {given: {column.role: nominal, column.distinct: 900, column.rows_per_level: 3}, fires: true}
      - {given: {column.role: nominal, column.distinct: 900, column.rows_per_level: 30}, fires: false}

  - id: levels-as-effects
    when: {column.role: nominal, model.learns_by: [neighbours, independence]}
    then: {encode: {effects: {standardize: true}}}
    priority: 55
    because: >-
      One-hot encoding would make all {column.distinct} categories equidistant; target encoding puts similar ones close
      together.
    source: ours
    examples:
      - {given: {column.role: nominal, model.family: knn}, fires: true}
      - {given: {column.role: nominal, model.family: forest}, fires: false}

  - id: neighbours-keep-dummies
    when: {column.role: nominal, column.distinct: {le: $many_levels}, model.learns_by: neighbours}
    then: {encode: [{effects: {standardize: true}}, dummies]}
    priority: 56
    because: >-
      Two of the {column.distinct} categories may share a mean target and still differ, so they are one-hot encoded too.
    source: ours
    examples:
      - {given: {column.role: nominal, column.distinct: 6, model.family: knn}, fires: true}
      - {given: {column.role: nominal, column.distinct: 90, model.family: knn}, fires: false}

  - id: text-wording
    when: {column.role: text}
    then: {encode: wording}
    priority: 50
    because: >-
      The {column.distinct} strings seldom repeat, so they get a supervised text encoding, which scores their words
      against the target.
    source: ours
    examples:
      - {given: {column.role: text}, fires: true}
      - {given: {column.role: nominal}, fires: false}
