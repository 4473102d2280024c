format: 1
description: >-
  Steps over all the features. Each learns from the target in fit, and adds only features that the training rows
  support.

rules:
  - id: linear-pieces
    when: {model.learns_by: weights}
    then: {interact: pieces}
    priority: 50
    because: >-
      {model.name} cannot represent non-linearities or interactions, so the fit adds the hinge features and products
      that are significant on the {table.rows} rows.
    source: ours
    examples:
      - {given: {model.is_linear: true}, fires: true}
      - {given: {model.family: knn}, fires: false}

  - id: smooth-pieces
    when: {model.learns_by: [neighbours, kernel, network, independence]}
    then: {interact: {pieces: {scale: 0.5}}}
    priority: 50
    because: >-
      {model.name} does better with explicit hinge features and products, so the fit adds those that are significant on
      the {table.rows} rows.
    source: ours
    examples:
      - {given: {model.family: mlp}, fires: true}
      - {given: {model.family: forest}, fires: false}

  - id: neighbours-metric
    when: {model.learns_by: neighbours}
    then: {rotate: {metric: {power: 0.45, caution: 3}}}
    priority: 50
    because: >-
      All {table.used_columns} columns would have equal weight in the distance, whether or not they predict the target.
    source: ours
    examples:
      - {given: {model.family: knn}, fires: true}
      - {given: {model.family: forest}, fires: false}

  - id: kernel-metric
    when: {model.learns_by: kernel}
    then: {rotate: {metric: {power: 0.35, caution: 8, mixing: 0.25}}}
    priority: 50
    because: >-
      All {table.used_columns} columns would have equal weight in the kernel, whether or not they predict the target.
    source: ours
    examples:
      - {given: {model.family: svm, model.is_linear: false}, fires: true}
      - {given: {model.family: svm, model.is_linear: true}, fires: false}

  - id: network-relevance
    when: {model.learns_by: network}
    then: {rotate: {relevance: {power: 0.3, caution: 2, budget: 4}}}
    priority: 50
    because: >-
      With {table.used_columns} columns at full scale, {model.name} would soon overfit their noise, so the weak ones are
      shrunk.
    source: ours
    examples:
      - {given: {model.family: mlp}, fires: true}
      - {given: {model.family: knn}, fires: false}

  - id: bayes-discriminants
    when: {model.learns_by: independence}
    then: {rotate: discriminants}
    priority: 50
    because: >-
      {model.name} would double-count correlated information in the {table.used_columns} columns, so it gets
      uncorrelated axes.
    source: ours
    examples:
      - {given: {model.family: bayes, model.likelihood: gaussian}, fires: true}
      - {given: {model.family: knn}, fires: false}

  - id: tree-directions
    when: {model.family: tree}
    then: {rotate: {directions: {min_share: 0.4}}}
    priority: 50
    because: A trend across several of the {table.used_columns} columns takes a tree many splits, but only one on their weighted sum.
    source: ours
    examples:
      - {given: {model.family: tree}, fires: true}
      - {given: {model.family: forest}, fires: false}

  - id: ensemble-directions
    when: {model.family: [forest, boosting]}
    then: {rotate: {directions: {min_share: 0.5, cross_fit: true}}}
    priority: 50
    because: A trend across several of the {table.used_columns} columns takes a tree many splits, but only one on their weighted sum.
    source: ours
    examples:
      - {given: {model.family: forest}, fires: true}
      - {given: {model.family: tree}, fires: false}

  - id: large-boosting-no-directions
    when: {model.family: boosting, table.rows: {ge: $scout_rows}}
    then: {rotate: none}
    priority: 51
    because: >-
      With {table.rows} rows, {model.name} learns a trend across columns by itself, and a precomputed projection can
      mislead it.
    source: ours
    examples:
      - {given: {model.family: boosting, table.rows: 9000}, fires: true}
      - {given: {model.family: boosting, table.rows: 900}, fires: false}
