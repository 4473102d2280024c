format: 1
description: The findings of the notes on scaling.

rules:
  - id: sparse-maxabs
    when:
      table.sparse: true
      model.accepts_sparse: true
      column.role: [numeric, ordinal, binary]
      not: {any: [{model.learns_by: splits}, {model.family: bayes}]}
    then: {scale: maxabs}
    priority: 60
    purpose: guard
    because: Dividing by the maximum absolute value, {column.magnitude}, scales the column and keeps its zeros.
    source: Notes on scaling under five regressors, max-abs for sparse data
    examples:
      - {given: {table.sparse: true, model.accepts_sparse: true, column.role: numeric}, fires: true}
      - {given: {table.sparse: false, model.accepts_sparse: true, column.role: numeric}, fires: false}

  - id: trees-no-scaling
    when: {model.learns_by: splits, column.role: [numeric, ordinal, binary]}
    then: {shape: none, scale: none}
    priority: 12
    purpose: guard
    because: "{model.name} depends only on the order of the {column.distinct} values, so they are not scaled."
    source: Notes on scaling under five regressors, random forest and XGBoost do not care
    examples:
      - {given: {model.family: forest, column.role: numeric}, fires: true}
      - {given: {model.family: svm, column.role: numeric}, fires: false}

  - id: svr-always-scaled
    when: {model.family: svm, task.kind: regression, column.role: [numeric, ordinal]}
    then: {scale: standardize}
    priority: 40
    purpose: guard
    because: "{model.name} performs very poorly on unscaled features, and this column has a range of {column.range}."
    source: Notes on scaling under five regressors, SVR without scaling
    examples:
      - {given: {model.family: svm, task.kind: regression, column.role: numeric}, fires: true}
      - {given: {model.family: svm, task.kind: classification, column.role: numeric}, fires: false}

  - id: scaling-moves-penalty
    when:
      model.family: linear
      model.penalty: [l1, l2, both]
      model.tunes_penalty: false
      table.numeric_columns: {gt: 0}
    then: {finding: penalty}
    priority: 40
    purpose: guard
    because: >-
      Scaling changes the effective strength of the fixed penalty of {model.name}, {model.penalty_strength}. If it was
      chosen for unscaled columns, tune it again on the preprocessed ones.
    source: Notes on scaling under five regressors, Lasso and Ridge at a fixed penalty
    examples:
      - {given: {model.family: linear, model.penalty: l1, model.tunes_penalty: false, column.role: numeric}, fires: true}
      - {given: {model.family: linear, model.penalty: l1, model.tunes_penalty: true, column.role: numeric}, fires: false}
