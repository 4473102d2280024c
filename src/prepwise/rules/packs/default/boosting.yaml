format: 1
description: Boosted trees keep their native handling of missing values and categories wherever it is more accurate.

thresholds:
  few_levels: {value: 12, source: ours, meaning: Categories up to which a booster's native categorical support is sufficient.}
  large_level: {value: 200, source: ours, meaning: Rows per category from which a booster's native categorical splits are reliable.}
  large_category_rows: {value: 100, source: ours, meaning: Rows from which a category's target encoding is not cross-fitted for trees.}
  level_evidence:
    value: 2.0
    source: ours
    meaning: Minimum z-score on held-out rows for a high-cardinality column to be kept.
  category_evidence:
    value: 3.0
    source: ours
    meaning: The same for LightGBM's native categorical splits, which overfit a noise column far more.

rules:
  - id: boosting-keeps-gaps
    when:
      model.family: boosting
      model.accepts_missing: true
      column.role: [numeric, ordinal, binary, datetime]
    then: {impute: none}
    priority: 14
    purpose: accuracy
    because: "{model.name} learns which branch a missing value takes, so missing values are not imputed."
    source: ours
    examples:
      - {given: {model.family: boosting, model.accepts_missing: true, column.role: numeric}, fires: true}
      - {given: {model.family: boosting, model.accepts_missing: false, column.role: numeric}, fires: false}

  - id: boosting-effects
    when: {column.role: nominal, model.family: boosting}
    then: {encode: {effects: {folds: 10, large_rows: $large_category_rows, evidence: $level_evidence, free_levels: $few_levels}}}
    priority: 55
    purpose: accuracy
    because: In general, a tree needs fewer splits once categories are target-encoded. There are {column.distinct}.
    source: ours
    examples:
      - {given: {column.role: nominal, model.family: boosting}, fires: true}
      - {given: {column.role: nominal, model.family: tree}, fires: false}

  - id: boosting-own-categories
    when:
      column.role: nominal
      column.distinct: {le: $few_levels}
      column.rows_per_level: {ge: $large_level}
      model.family: boosting
      model.library: {known: true}
    then: {encode: native}
    priority: 58
    purpose: accuracy
    because: >-
      {model.name} supports categorical splits natively, and these {column.distinct} categories have enough rows for
      that.
    source: ours
    examples:
      - given: {column.role: nominal, column.distinct: 4, column.rows_per_level: 900, model.family: boosting, model.library: xgboost}
        fires: true
      - given: {column.role: nominal, column.distinct: 4, column.rows_per_level: 20, model.family: boosting, model.library: xgboost}
        fires: false

  - id: lightgbm-categories
    when: {column.role: nominal, model.family: boosting, model.library: lightgbm, model.stops_early: true}
    then:
      encode:
        - effects: {folds: 10, large_rows: $large_category_rows, evidence: $level_evidence, free_levels: $few_levels}
        - native: {evidence: $category_evidence, free_levels: $few_levels}
    priority: 56
    purpose: accuracy
    because: >-
      Early stopping keeps LightGBM's native categorical splits from overfitting. They ignore rare categories, so the
      {column.distinct} categories are also target-encoded.
    source: ours
    examples:
      - {given: {column.role: nominal, model.family: boosting, model.library: lightgbm, model.stops_early: true}, fires: true}
      - {given: {column.role: nominal, model.family: boosting, model.library: lightgbm}, fires: false}

  - id: catboost-categories
    when: {column.role: nominal, model.family: boosting, model.library: catboost}
    then: {encode: {native: {max_levels: 1000000, evidence: $level_evidence, free_levels: $few_levels}}}
    priority: 56
    purpose: accuracy
    because: CatBoost target-encodes and combines categories itself, so it gets all {column.distinct} categories.
    source: ours
    examples:
      - {given: {column.role: nominal, model.family: boosting, model.library: catboost}, fires: true}
      - {given: {column.role: nominal, model.family: boosting, model.library: xgboost}, fires: false}
