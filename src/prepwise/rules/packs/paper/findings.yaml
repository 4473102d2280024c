format: 1
extends: base
description: >-
  The findings of Li & Wu (2022), as published. They conflict and the paper gives no order, so the order is ours:
  task rules (70) beat model rules (60), which beat data rules (30 to 35).

# The paper's text gives no figures, so every threshold is ours.
thresholds:
  strong_skew: {value: 1.0, source: ours, meaning: Absolute skewness above which a column is strongly skewed.}
  large_variance: {value: 10, source: ours, meaning: Variance above which a column is standardized.}
  wide_range_ratio: {value: 10, source: ours, meaning: Ratio of the widest range to the narrowest above which ranges differ widely.}

rules:
  - id: skewed
    when:
      column.role: [numeric, ordinal]
      column.abs_skewness: {gt: $strong_skew}
    then: {column.skewed: true}
    priority: 30
    because: Its skewness is {column.skewness}, and an absolute value above {$strong_skew} counts as strong.
    source: Li & Wu 2022, §4.1; the threshold is ours
    examples:
      - {given: {column.role: numeric, column.abs_skewness: 1.1}, fires: true}
      - {given: {column.role: numeric, column.abs_skewness: 1.0}, fires: false}

  - id: skewed-power
    when: {column.skewed: true}
    then: {shape: power}
    priority: 30
    because: The column is strongly skewed, at {column.skewness}.
    source: Li & Wu 2022, §4.1
    examples:
      - {given: {column.role: ordinal, column.abs_skewness: 2}, fires: true}
      - {given: {column.role: numeric, column.abs_skewness: 0.2}, fires: false}

  - id: variance-standardize
    when:
      column.role: [numeric, ordinal]
      column.variance: {gt: $large_variance}
    then: {scale: standardize}
    priority: 30
    because: The column's variance is large, at {column.variance}.
    source: Li & Wu 2022, §4.1; the threshold is ours
    examples:
      - {given: {column.role: numeric, column.variance: 2700}, fires: true}
      - {given: {column.role: numeric, column.variance: 1.3}, fires: false}

  - id: ranges-minmax
    when:
      column.role: [numeric, ordinal]
      table.range_ratio: {gt: $wide_range_ratio}
    then: {scale: minmax}
    priority: 35
    because: The widest column's range is {table.range_ratio} times the narrowest's; this one's is {column.range}.
    source: Li & Wu 2022, §4.1; the threshold is ours
    examples:
      - {given: {column.role: numeric, table.range_ratio: 70}, fires: true}
      - {given: {column.role: numeric, table.range_ratio: 2}, fires: false}

  - id: unordered-dummies
    when:
      column.role: nominal
      column.distinct: {gt: 2}
    then: {encode: dummies}
    priority: 30
    because: The {column.distinct} categories have no order, and integer codes would imply one.
    source: Li & Wu 2022, §4.1
    examples:
      - {given: {column.role: nominal, column.distinct: 3}, fires: true}
      - {given: {column.role: ordinal, column.distinct: 3}, fires: false}

  - id: categories-mode
    when:
      column.role: [nominal, ordinal, binary]
      column.missing_share: {gt: 0}
    then: {impute: mode}
    priority: 30
    because: "{column.missing_share:%} of the values are missing, and are imputed with the most frequent category."
    source: Li & Wu 2022, §1.1
    examples:
      - {given: {column.role: nominal, column.missing_share: 0.01}, fires: true}
      - {given: {column.role: numeric, column.missing_share: 0.01}, fires: false}

  - id: bayes-logistic-power
    when:
      column.role: [numeric, ordinal]
      any:
        - model.family: bayes
        - {model.family: linear, task.kind: classification}
    then: {shape: power}
    priority: 60
    because: "The paper found that {model.name} does best on bell-shaped columns; the skewness here is {column.skewness}."
    source: Li & Wu 2022, §4.2
    examples:
      - {given: {column.role: numeric, model.family: linear, task.kind: classification}, fires: true}
      - {given: {column.role: numeric, model.family: knn, task.kind: classification}, fires: false}

  - id: svm-dummies
    when:
      model.family: svm
      column.role: nominal
    then: {encode: dummies}
    priority: 60
    because: An SVM takes only numbers, so each of the {column.distinct} categories becomes a 0/1 feature.
    source: Li & Wu 2022, §4.2
    examples:
      - {given: {model.family: svm, column.role: nominal}, fires: true}
      - {given: {model.family: svm, column.role: numeric}, fires: false}

  - id: bayes-trees-no-dummies
    when:
      model.family: [bayes, tree, forest]
      column.role: nominal
    then: {encode: codes}
    priority: 60
    because: The paper found that {model.name} does better with the {column.distinct} categories kept in one column.
    source: Li & Wu 2022, §4.2
    examples:
      - {given: {model.family: forest, column.role: nominal}, fires: true}
      - {given: {model.family: svm, column.role: nominal}, fires: false}

  - id: knn-minmax
    when:
      model.family: knn
      column.role: [numeric, ordinal]
    then: {scale: minmax}
    priority: 60
    because: >-
      KNN compares distances, which columns with a wide range dominate, and this column has a range of {column.range}.
    source: Li & Wu 2022, §4.2
    examples:
      - {given: {model.family: knn, column.role: numeric}, fires: true}
      - {given: {model.family: forest, column.role: numeric}, fires: false}

  - id: regression-all-three
    when:
      task.kind: regression
      column.role: [numeric, ordinal]
    then: {shape: power, scale: [standardize, minmax]}
    priority: 70
    because: The paper found that regression does best with all three steps; the skewness here is {column.skewness}.
    source: Li & Wu 2022, §4.3
    examples:
      - {given: {task.kind: regression, column.role: numeric}, fires: true}
      - {given: {task.kind: classification, column.role: numeric}, fires: false}

  # This finding needs no step: outside regression, a column gets one scaler at most.
  - id: classification-not-all-three
    when: {task.kind: classification}
    then: {finding: treatment}
    priority: 10
    because: >-
      The paper found that classification does not need a power transform, a z-score and min-max scaling together,
      so no column gets all three.
    source: Li & Wu 2022, §4.3
    examples:
      - {given: {task.kind: classification}, fires: true}
      - {given: {task.kind: regression}, fires: false}
