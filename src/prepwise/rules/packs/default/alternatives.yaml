format: 1
description: >-
  Lower-priority proposals. They are the next plans to try, and the fallback where a request forbids the first choice.

thresholds:
  spline_rows: {value: 30, source: ours, meaning: Rows per column from which splines on every column improve accuracy on average.}

rules:
  - id: plain-standardize
    when: {column.role: [numeric, ordinal], not: {model.learns_by: splits}}
    then: {scale: standardize}
    priority: 20
    purpose: guard
    because: Standardization puts a column with a range of {column.range} on the scale of the others.
    source: Li & Wu 2022, §4.1
    examples:
      - {given: {column.role: numeric, model.family: knn}, fires: true}
      - {given: {column.role: numeric, model.family: forest}, fires: false}

  - id: try-weighted-pieces
    when: {model.learns_by: weights}
    then: {interact: [pieces, {relevance: {power: 0.25, budget: 6}}]}
    priority: 32
    purpose: alternative
    because: If the {table.rows} rows are noisy, {model.name} does better with weak features shrunk.
    source: ours
    examples:
      - {given: {model.is_linear: true}, fires: true}
      - {given: {model.family: knn}, fires: false}

  - id: try-more-pieces
    when: {model.learns_by: weights}
    then: {interact: {pieces: {margin: -6, max_features: 100, knots: 9, scale: 0.5}}}
    priority: 31
    purpose: alternative
    because: >-
      If the {table.rows} rows have little noise, {model.name} can use hinge features and products at a lower
      significance threshold.
    source: ours
    examples:
      - {given: {model.is_linear: true}, fires: true}
      - {given: {model.family: knn}, fires: false}

  - id: try-hinges-only
    when: {model.learns_by: [weights, neighbours, kernel, network]}
    then: {interact: hinges}
    priority: 21
    purpose: alternative
    because: >-
      Hinge features give {model.name} a piecewise linear function of each of the {table.used_columns} columns, with no
      interactions.
    source: ours
    examples:
      - {given: {model.is_linear: true}, fires: true}
      - {given: {model.family: forest}, fires: false}

  - id: try-sharper-metric
    when: {model.learns_by: [neighbours, kernel]}
    then: {rotate: {metric: {power: 0.6, caution: 0.5, mixing: 0.9}}}
    priority: 32
    purpose: alternative
    because: >-
      If the target depends on a few linear combinations of the {table.used_columns} columns, those should dominate the
      distance.
    source: ours
    examples:
      - {given: {model.family: knn}, fires: true}
      - {given: {model.family: forest}, fires: false}

  - id: try-weights-only
    when: {model.learns_by: [neighbours, kernel]}
    then: {rotate: {relevance: {power: 0.35}}}
    priority: 31
    purpose: alternative
    because: >-
      Feature weights scale each of the {table.used_columns} columns by its relevance in the distance, without combining
      any.
    source: ours
    examples:
      - {given: {model.family: knn}, fires: true}
      - {given: {model.family: forest}, fires: false}

  - id: try-network-metric
    when: {model.learns_by: network}
    then: {rotate: {metric: {power: 0.3, caution: 2, budget: 20}}}
    priority: 32
    purpose: alternative
    because: >-
      If the {table.rows} rows have little noise, {model.name} converges faster on larger inputs, rotated towards the
      target.
    source: ours
    examples:
      - {given: {model.family: mlp}, fires: true}
      - {given: {model.family: knn}, fires: false}

  - id: try-smaller-inputs
    when: {model.learns_by: network}
    then: {rotate: {relevance: {power: 0.4, caution: 1, budget: 1}}}
    priority: 31
    purpose: alternative
    because: If the {table.rows} rows are noisy, small inputs keep {model.name} close to a linear model.
    source: ours
    examples:
      - {given: {model.family: mlp}, fires: true}
      - {given: {model.family: knn}, fires: false}

  - id: try-components
    when: {model.learns_by: independence}
    then: {rotate: pca}
    priority: 31
    purpose: alternative
    because: Principal components of the {table.used_columns} columns are uncorrelated, as {model.name} assumes.
    source: ours
    examples:
      - {given: {model.family: bayes, model.likelihood: gaussian}, fires: true}
      - {given: {model.family: knn}, fires: false}

  - id: try-any-direction
    when: {model.learns_by: splits}
    then: {rotate: {directions: {min_share: 0.02, lead: -1, components: 8, cross_fit: true}}}
    priority: 31
    purpose: alternative
    because: Even a weak ridge projection of the {table.used_columns} columns may save {model.name} some splits.
    source: ours
    examples:
      - {given: {model.family: forest}, fires: true}
      - {given: {model.family: knn}, fires: false}

  - id: try-effects
    when: {column.role: nominal, model.family: [tree, forest]}
    then: {encode: effects}
    priority: 6
    purpose: alternative
    because: In general, a tree needs fewer splits once categories are target-encoded. There are {column.distinct}.
    source: ours
    examples:
      - {given: {column.role: nominal, model.family: tree}, fires: true}
      - {given: {column.role: nominal, model.family: boosting}, fires: false}

  - id: portable-splines
    when:
      request.portable: true
      model.learns_by: weights
      column.role: [numeric, ordinal]
      column.distinct: {gt: 10}
      column.skewed: false
      table.rows_per_column: {ge: $spline_rows}
    then: {expand: splines}
    priority: 21
    purpose: alternative
    because: >-
      scikit-learn's transformers cannot select hinge features, but {table.rows} rows are enough for a spline basis for
      each column.
    source: ours
    examples:
      - given: {request.portable: true, model.is_linear: true, column.role: numeric, column.distinct: 99, table.rows: 900}
        fires: true
      - given: {request.portable: false, model.is_linear: true, column.role: numeric, column.distinct: 99, table.rows: 900}
        fires: false
