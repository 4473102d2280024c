# The rules of release 0.2.0. Packs pin them by that name, so what they decide never changes.
extends: base@0.2.0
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
  because: The widest column spans {table.range_ratio} times as much as the narrowest; this one spans {column.range}.
  source: Li & Wu 2022, §4.1; the threshold is ours
- id: unordered-dummies
  when:
    column.role: nominal
    column.distinct: {gt: 2}
  then: {encode: dummies}
  priority: 30
  because: The {column.distinct} levels have no order, and numbering them would suggest one.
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
  because: The paper found that {model.name} does best on bell-shaped columns; the skewness here is {column.skewness}.
  source: Li & Wu 2022, §4.2
- id: svm-dummies
  when: {model.family: svm, column.role: nominal}
  then: {encode: dummies}
  priority: 60
  because: An SVM takes only numbers, so each of the {column.distinct} levels becomes a 0/1 feature.
  source: Li & Wu 2022, §4.2
- id: bayes-trees-no-dummies
  when:
    model.family: [bayes, tree, forest]
    column.role: nominal
  then: {encode: codes}
  priority: 60
  because: The paper found that {model.name} does better with the {column.distinct} levels kept in one column.
  source: Li & Wu 2022, §4.2
- id: knn-minmax
  when:
    model.family: knn
    column.role: [numeric, ordinal]
  then: {scale: minmax}
  priority: 60
  because: KNN compares distances, where wide columns drown narrow ones, and this column spans {column.range}.
  source: Li & Wu 2022, §4.2
- id: regression-all-three
  when:
    task.kind: regression
    column.role: [numeric, ordinal]
  then:
    shape: power
    scale: [standardize, minmax]
  priority: 70
  because: The paper found that regression does best with all three steps; the skewness here is {column.skewness}.
  source: Li & Wu 2022, §4.3
- id: classification-not-all-three
  when: {task.kind: classification}
  then: {finding: treatment}
  priority: 10
  because: The paper found that classification does not need a power transform, a z-score and min-max scaling together, so
    no column gets all three.
  source: Li & Wu 2022, §4.3
purpose: accuracy
