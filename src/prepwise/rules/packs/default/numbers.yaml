format: 1
description: Missing values, distribution shape and scale of numeric columns.

thresholds:
  strong_skew: {value: 1.0, source: ours, meaning: Absolute skewness above which a column is strongly skewed.}
  gap_rows: {value: 10, source: ours, meaning: Missing values that a column needs to get a missing indicator.}
  far_out: {value: 3.0, source: ours, meaning: Standard deviations beyond which a value is softly clipped.}

rules:
  - id: flag-gaps
    when:
      column.role: [numeric, ordinal, datetime]
      any: [{column.missing_share: {gt: 0}}, {column.stray_levels: {gt: 0}, column.ordered_words: false}]
      not:
        any:
          - model.learns_by: splits
          # Without a rotation, a rare indicator has zero variance in some class, and dominates every other feature.
          - {model.learns_by: independence, request.interpretable: true}
    then: {impute: [{flag_gaps: {min_rows: $gap_rows}}, median]}
    priority: 40
    because: >-
      Some values are missing or unparseable ({column.missing_share:%} are missing). That may be informative, so a
      missing indicator is added if training has {$gap_rows} or more such rows.
    source: ours
    examples:
      - {given: {column.role: numeric, column.missing_share: 0.2}, fires: true}
      - {given: {column.role: numeric, column.missing_share: 0}, fires: false}

  - id: skewed
    when:
      column.role: [numeric, ordinal]
      column.abs_skewness: {gt: $strong_skew}
    then: {column.skewed: true}
    priority: 40
    purpose: guard
    because: Its skewness is {column.skewness}, and an absolute value above {$strong_skew} counts as strong.
    source: Li & Wu 2022, §4.1; the threshold is ours
    examples:
      - {given: {column.role: numeric, column.abs_skewness: 2.5}, fires: true}
      - {given: {column.role: numeric, column.abs_skewness: 0.4}, fires: false}

  - id: skewed-unskew
    when: {column.skewed: true, model.learns_by: [neighbours, kernel, network, independence]}
    then: {shape: unskew}
    priority: 50
    because: >-
      With a skewness of {column.skewness}, a few extreme values would dominate the differences between rows for
      {model.name}.
    source: Li & Wu 2022, §4.1, with a logarithm that is free of unit and offset
    examples:
      - {given: {column.skewed: true, model.family: knn}, fires: true}
      - {given: {column.skewed: true, model.family: forest}, fires: false}

  - id: squash-numbers
    when: {column.role: [numeric, ordinal, datetime], model.learns_by: [neighbours, kernel, network, independence]}
    then: {scale: {squash: {limit: $far_out}}}
    priority: 50
    because: "{model.name} is sensitive to a column's scale, so it gets a z-score with outliers softly clipped."
    source: ours
    examples:
      - {given: {column.role: numeric, model.family: knn}, fires: true}
      - {given: {column.role: numeric, model.family: forest}, fires: false}

  - id: tame-only-wild
    when:
      column.role: [numeric, ordinal, datetime]
      model.learns_by: [weights, other]
    then: {scale: tame}
    priority: 55
    purpose: guard
    because: >-
      {model.name} may extrapolate a trend beyond the training range, so the column gets a robust standardization that
      is linear except for extreme outliers.
    source: ours
    examples:
      - {given: {column.role: numeric, model.is_linear: true}, fires: true}
      - {given: {column.role: numeric, model.family: knn}, fires: false}

  - id: flags-zero-one
    when: {column.role: binary, column.storage: [number, duration], model.accepts_negative: true, not: {model.learns_by: splits}}
    then: {scale: minmax}
    priority: 45
    purpose: guard
    because: Its two values become 0 and 1, so that their unit does not matter.
    source: ours
    examples:
      - {given: {column.role: binary, column.storage: number, model.accepts_negative: true}, fires: true}
      - {given: {column.role: binary, column.storage: text, model.accepts_negative: true}, fires: false}

  - id: scale-target
    when:
      task.kind: regression
      model.family: [svm, mlp, gaussian_process]
    then: {transform: standardize}
    priority: 50
    because: The defaults of {model.name} suit a target with a variance of 1, and this one has {target.variance}.
    source: ours
    examples:
      - {given: {task.kind: regression, model.family: svm}, fires: true}
      - {given: {task.kind: regression, model.family: forest}, fires: false}
