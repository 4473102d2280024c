format: 1
description: Inference of the task from the target, and the errors that prevent fitting any model.

thresholds:
  few_classes: {value: 10, source: ours, meaning: Up to this many distinct integers are classes if the model does not determine the task.}

rules:
  - id: task-of-classifier
    when: {model.kind: classifier}
    then: {task.kind: classification}
    priority: 80
    because: "{model.name} is a classifier."
    source: ours
    examples:
      - {given: {model.kind: classifier}, fires: true}
      - {given: {}, fires: false}

  - id: task-of-regressor
    when: {model.kind: regressor}
    then: {task.kind: regression}
    priority: 80
    because: "{model.name} is a regressor."
    source: ours
    examples:
      - {given: {model.kind: regressor}, fires: true}
      - {given: {}, fires: false}

  - id: task-without-target
    when: {target.distinct: 0}
    then: {task.kind: unsupervised}
    priority: 60
    because: There is no target.
    source: ours
    examples:
      - {given: {target.distinct: 0}, fires: true}
      - {given: {target.distinct: 2}, fires: false}

  - id: task-of-quantity
    when:
      target.number_share: {ge: $parsed_share}
      not: {target.storage: category}
      any: [{target.whole: false}, {target.distinct: {gt: $few_classes}}]
    then: {task.kind: regression}
    priority: 50
    because: The target is continuous, with {target.distinct} distinct values.
    source: ours
    examples:
      - {given: {target.number_share: 1, target.whole: true, target.distinct: 90}, fires: true}
      - {given: {target.number_share: 1, target.whole: true, target.distinct: 3}, fires: false}

  - id: task-of-classes
    then: {task.kind: classification}
    priority: 10
    because: The target has {target.distinct} classes.
    source: ours
    examples:
      - {given: {target.storage: text}, fires: true}

  - id: target-is-required
    when: {target.distinct: 0, task.kind: [classification, regression]}
    then: {finding: {kind: target, severity: error}}
    priority: 89
    # scikit-learn's estimator checks match the wording after the task.
    because: >-
      {task.kind} requires y to be passed, but the target y is None; for only the steps that need no target, pass
      task="unsupervised"
    source: ours
    examples:
      - {given: {target.distinct: 0, model.kind: classifier}, fires: true}
      - {given: {target.distinct: 0}, fires: false}

  - id: target-never-varies
    when: {target.distinct: 1}
    then: {finding: {kind: target, severity: error}}
    priority: 89
    because: the target has only one class or value in its {table.rows} sample(s), so there is nothing to learn
    source: ours
    examples:
      - {given: {target.distinct: 1}, fires: true}
      - {given: {target.distinct: 2}, fires: false}

  - id: task-contradicts-model
    when:
      any:
        - {task.kind: regression, model.kind: classifier}
        - {task.kind: classification, model.kind: regressor}
    then: {finding: {kind: task, severity: error}}
    priority: 88
    because: the task is {task.kind}, but {model.name} is a {model.kind}
    source: ours
    examples:
      - {given: {task.kind: regression, model.kind: classifier}, fires: true}
      - {given: {model.kind: classifier}, fires: false}

  - id: target-is-no-quantity
    when: {task.kind: regression, not: {target.number_share: {ge: 0.5}}}
    then: {finding: {kind: target, severity: error}}
    priority: 87
    because: regression needs a numeric target, and only {target.number_share:%} of its values are numbers
    source: ours
    examples:
      - {given: {task.kind: regression, target.number_share: 0}, fires: true}
      - {given: {task.kind: regression, target.number_share: 1}, fires: false}

  - id: target-is-no-classes
    when: {task.kind: classification, target.storage: number, target.whole: false}
    then: {finding: {kind: target, severity: error}}
    priority: 87
    because: >-
      classification needs classes, and the target is continuous, with {target.distinct} distinct values;
      use a regressor, or pass the classes as strings
    source: ours
    examples:
      - {given: {task.kind: classification, target.storage: number, target.whole: false}, fires: true}
      - {given: {task.kind: classification, target.storage: number, target.whole: true}, fires: false}

  - id: nothing-to-learn-from
    when: {table.used_columns: 0}
    then: {finding: {kind: table, severity: error}}
    priority: 86
    because: every column is constant or an identifier, so there is nothing to learn from; declare a role to keep one
    source: ours
    examples:
      - {given: {column.role: constant}, fires: true}
      - {given: {column.role: numeric}, fires: false}

  - id: sparse-and-negative
    when:
      table.sparse: true
      model.accepts_sparse: true
      model.accepts_negative: false
      column.role: [numeric, ordinal, binary]
      not: {column.min: {ge: 0}}
    then: {finding: {kind: table, severity: error}}
    priority: 85
    because: >-
      {model.name} does not accept negative values such as {column.min}, and shifting them would make the table dense
    source: ours
    examples:
      - given: {table.sparse: true, model.accepts_sparse: true, model.accepts_negative: false, column.min: -1}
        fires: true
      - given: {table.sparse: true, model.accepts_sparse: true, model.accepts_negative: false, column.min: 0}
        fires: false

  - id: role-without-readings
    when:
      column.distinct: {gt: 0}
      any:
        - {column.role: numeric, column.number_share: 0, column.declared_order: false, not: {column.ordered_words: true}}
        - {column.role: datetime, not: {any: [{column.date_share: {gt: 0}}, {column.compact_dates: true}]}}
        - {column.role: binary, column.distinct: {gt: 2}}
    then: {finding: {kind: role, severity: error}}
    priority: 84
    because: its {column.distinct} distinct values cannot be parsed as {column.role}
    source: ours
    examples:
      - {given: {column.role: binary, column.distinct: 5}, fires: true}
      - {given: {column.role: numeric, column.distinct: 5, column.number_share: 1}, fires: false}

  - id: levels-never-occur
    when: {column.role: [numeric, ordinal], column.declared_order: true, column.distinct: {gt: 0}, column.min: {known: false}}
    then: {finding: {kind: role, severity: error}}
    priority: 83
    because: none of its {column.distinct} categories is among those that were declared
    source: ours
    examples:
      - {given: {column.role: ordinal, column.declared_order: true, column.distinct: 3}, fires: true}
      - {given: {column.role: ordinal, column.declared_order: true, column.distinct: 3, column.min: 1}, fires: false}
