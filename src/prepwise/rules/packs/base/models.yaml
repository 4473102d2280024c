format: 1
description: Preprocessing that particular models require in order to fit.

rules:
  - id: model-points-at-columns
    when: {model.column_parameter: {known: true}}
    then: {finding: {kind: model, severity: error}}
    priority: 83
    because: >-
      {model.name} has {model.column_parameter} set for particular columns, and preprocessing adds, drops and reorders
      columns; leave it unset, or fit the model yourself on the output of a preprocessor advised without it
    source: ours
    examples:
      - {given: {model.column_parameter: interaction_cst}, fires: true}
      - {given: {model.family: boosting}, fires: false}

  - id: categories-need-bins
    when:
      model.likelihood: categories
      column.role: [numeric, ordinal, binary, datetime]
    then: {scale: bin_codes, expand: none}
    priority: 87
    because: "{model.name} treats each value as a category and fails on an unseen one, so the numbers are binned."
    source: ours
    examples:
      - {given: {model.likelihood: categories, column.role: numeric}, fires: true}
      - {given: {model.likelihood: gaussian, column.role: numeric}, fires: false}

  - id: covariances-need-codes
    when: {model.family: discriminant, model.is_linear: false, column.role: nominal}
    then: {encode: codes}
    priority: 12
    because: "{model.name} inverts each class's covariance matrix, which one-hot encoding would make singular."
    source: ours
    examples:
      - {given: {model.family: discriminant, model.is_linear: false, column.role: nominal}, fires: true}
      - {given: {model.family: discriminant, model.is_linear: true, column.role: nominal}, fires: false}

  - id: one-feature-only
    when: {model.single_feature: true}
    then: {select: {spearman: {count: 1}}, interact: none, rotate: none}
    priority: 87
    because: "{model.name} accepts one feature, so it gets the one with the strongest rank correlation with the target."
    source: ours
    examples:
      - {given: {model.single_feature: true}, fires: true}
      - {given: {model.single_feature: false}, fires: false}

  - id: no-intercept-no-centring
    when: {model.no_intercept: true, column.role: [numeric, ordinal, binary, datetime]}
    then: {derive: none, shape: none, scale: maxabs}
    priority: 86
    because: >-
      {model.name} has no intercept, so 0 must stay 0, and the column is only divided by its maximum absolute value.
    source: ours
    examples:
      - {given: {model.no_intercept: true, column.role: numeric}, fires: true}
      - {given: {model.family: linear, column.role: numeric}, fires: false}

  - id: no-intercept-no-additions
    when: {model.no_intercept: true}
    then: {interact: none, rotate: none}
    priority: 86
    because: "{model.name} has no intercept, and a centred feature would introduce one."
    source: ours
    examples:
      - {given: {model.no_intercept: true}, fires: true}
      - {given: {model.family: linear}, fires: false}

  - id: positive-weights-no-products
    when: {model.positive_weights: true}
    then: {interact: none, rotate: none}
    priority: 85
    because: >-
      {model.name} allows no negative coefficient, and a product of features could still make its prediction decrease.
    source: ours
    examples:
      - {given: {model.positive_weights: true}, fires: true}
      - {given: {model.family: linear}, fires: false}

  - id: positive-weights-no-derived
    when: {model.positive_weights: true, column.role: [numeric, ordinal, datetime]}
    then: {derive: none}
    priority: 85
    because: >-
      {model.name} allows no negative coefficient, and a derived column could still make its prediction decrease.
    source: ours
    examples:
      - {given: {model.positive_weights: true, column.role: numeric}, fires: true}
      - {given: {model.family: linear, column.role: numeric}, fires: false}

  - id: full-rank-codes
    when: {model.needs_full_rank: true, column.role: nominal}
    then: {encode: effects}
    priority: 86
    because: "{model.name} inverts a covariance matrix, which one-hot encoding would make singular."
    source: ours
    examples:
      - {given: {model.needs_full_rank: true, column.role: nominal}, fires: true}
      - {given: {model.family: discriminant, column.role: nominal}, fires: false}

  - id: full-rank-no-flags
    when: {model.needs_full_rank: true, column.role: [numeric, ordinal, datetime]}
    then: {derive: none, impute: median}
    priority: 86
    because: >-
      {model.name} inverts a covariance matrix, which date differences or identical missing indicators would make
      singular.
    source: ours
    examples:
      - {given: {model.needs_full_rank: true, column.role: numeric}, fires: true}
      - {given: {model.family: discriminant, column.role: numeric}, fires: false}

  - id: raw-distance-numbers
    when: {model.compares_raw_values: true, column.role: [numeric, ordinal, binary, datetime]}
    then: {derive: none, impute: median, shape: none, scale: none, expand: none}
    priority: 88
    because: The distance metric of {model.name} is defined on the raw values, so they are not transformed.
    source: ours
    examples:
      - {given: {model.compares_raw_values: true, column.role: numeric}, fires: true}
      - {given: {model.family: knn, column.role: numeric}, fires: false}

  - id: raw-distance-levels
    when: {model.compares_raw_values: true, column.role: nominal}
    then: {encode: dummies}
    priority: 88
    because: The distance metric of {model.name} tests values for equality, which one-hot encoding preserves.
    source: ours
    examples:
      - {given: {model.compares_raw_values: true, column.role: nominal}, fires: true}
      - {given: {model.family: knn, column.role: nominal}, fires: false}

  - id: raw-distance-no-additions
    when: {model.compares_raw_values: true}
    then: {weight: none, interact: none, rotate: none}
    priority: 88
    because: The distance metric of {model.name} is defined on the raw columns, so none is added or combined.
    source: ours
    examples:
      - {given: {model.compares_raw_values: true}, fires: true}
      - {given: {model.family: knn}, fires: false}
