# The rules of release 0.1.0. Packs pin them by that name, so what they decide never changes.
extends: base@0.1.0
copy_of: paper
format: 1
thresholds:
  strong_skew: {value: 1.0, meaning: Absolute skewness past which a column is strongly skewed., source: ours}
  large_variance: {value: 10, meaning: Variance past which a column is standardized., source: ours}
  wide_range_ratio: {value: 10, meaning: Widest range over narrowest past which ranges differ widely., source: ours}
rules:
- id: skewed
  when:
    column.role: [numeric, ordinal]
    column.abs_skewness: {gt: $strong_skew}
  then: {column.skewed: true}
  priority: 30
  because: Its skewness is {column.skewness}, and past {$strong_skew} either way counts as strong.
  source: Li & Wu 2022, §4.1; the threshold is ours
- id: skewed-power
  when: {column.skewed: true}
  then: {shape: power}
  priority: 30
  because: The column is strongly skewed, at {column.skewness}.
  source: Li & Wu 2022, §4.1
- id: variance-standardize
  when:
    column.role: [numeric, ordinal]
    column.variance: {gt: $large_variance}
  then: {scale: standardize}
  priority: 30
  because: The column's variance is large, at {column.variance}.
  source: Li & Wu 2022, §4.1; the threshold is ours
- id: ranges-minmax
  when:
    column.role: [numeric, ordinal]
    table.range_ratio: {gt: $wide_range_ratio}
  then: {scale: minmax}
  priority: 35
  because: The columns' ranges differ {table.range_ratio}-fold, and this one spans {column.range}.
  source: Li & Wu 2022, §4.1; the threshold is ours
- id: unordered-dummies
  when:
    column.role: nominal
    column.distinct: {gt: 2}
  then: {encode: dummies}
  priority: 30
  because: Its {column.distinct} levels have no order, and codes would suggest one.
  source: Li & Wu 2022, §4.1
- id: categories-mode
  when:
    column.role: [nominal, ordinal, binary]
    column.missing_share: {gt: 0}
  then: {impute: mode}
  priority: 30
  because: '{column.missing_share:%} of the cells are missing, and get the most common level.'
  source: Li & Wu 2022, §1.1
- id: bayes-logistic-power
  when:
    column.role: [numeric, ordinal]
    any:
    - {model.family: bayes}
    - {model.family: linear, task.kind: classification}
  then: {shape: power}
  priority: 60
  because: '{model.name} fits normal data best; skewness is {column.skewness} and kurtosis {column.kurtosis}.'
  source: Li & Wu 2022, §4.2
- id: svm-dummies
  when: {model.family: svm, column.role: nominal}
  then: {encode: dummies}
  priority: 60
  because: An SVM takes only numbers, so the {column.distinct} levels become dummies.
  source: Li & Wu 2022, §4.2
- id: bayes-trees-no-dummies
  when:
    model.family: [bayes, tree, forest]
    column.role: nominal
  then: {encode: codes}
  priority: 60
  because: '{model.name} does better without dummies, so the {column.distinct} levels stay in one column.'
  source: Li & Wu 2022, §4.2
- id: knn-minmax
  when:
    model.family: knn
    column.role: [numeric, ordinal]
  then: {scale: minmax}
  priority: 60
  because: KNN compares distances, and this column spans {column.range}.
  source: Li & Wu 2022, §4.2
- id: regression-all-three
  when:
    task.kind: regression
    column.role: [numeric, ordinal]
  then:
    shape: power
    scale: [standardize, minmax]
  priority: 70
  because: Regression does best with all three treatments; skewness is {column.skewness} and the range {column.range}.
  source: Li & Wu 2022, §4.3
- id: classification-not-all-three
  when: {task.kind: classification}
  then: {finding: treatment}
  priority: 10
  because: Classification does not need power, standardize and minmax together, so no column gets all three.
  source: Li & Wu 2022, §4.3
purpose: accuracy
