format: 1
description: >-
  Monotonic constraints. Guards forbid every step that would derive features from a constrained column or combine it
  with others.

rules:
  - id: monotone-needs-a-model
    when: {column.monotone: {known: true}, model.takes_monotone: {known: false}, model.non_monotone_setting: {known: false}}
    then: {finding: {kind: monotone, severity: error}}
    priority: 82
    because: >-
      {model.name}, as configured, does not support monotonic constraints. Linear models, LightGBM, XGBoost, CatBoost
      and sklearn's trees, forests and histogram boosting do, alone or in a search or a calibration
    source: ours
    examples:
      - {given: {column.monotone: increasing}, fires: true}
      - {given: {column.monotone: increasing, model.takes_monotone: true}, fires: false}

  - id: monotone-needs-known-settings
    when: {column.monotone: {known: true}, model.takes_monotone: {known: false}, model.non_monotone_setting: {known: true}}
    then: {finding: {kind: monotone, severity: error}}
    priority: 82
    because: >-
      {model.name} with {model.non_monotone_setting} does not support monotonic constraints, or is not known to. Leave
      that setting at its default
    source: ours
    examples:
      - {given: {column.monotone: increasing, model.non_monotone_setting: linear_tree=True}, fires: true}
      - {given: {model.non_monotone_setting: linear_tree=True}, fires: false}

  - id: monotone-needs-one-score
    when: {column.monotone: {known: true}, task.kind: classification, target.distinct: {gt: 2}}
    then: {finding: {kind: monotone, severity: error}}
    priority: 82
    because: With {target.distinct} classes there is no single prediction to constrain, so no column can be monotone
    source: ours
    examples:
      - {given: {column.monotone: increasing, task.kind: classification, target.distinct: 3}, fires: true}
      - {given: {column.monotone: increasing, task.kind: classification, target.distinct: 2}, fires: false}

  - id: monotone-is-not-portable
    when: {column.monotone: {known: true}, request.portable: true}
    then: {finding: {kind: monotone, severity: error}}
    priority: 82
    because: >-
      A plain scikit-learn pipeline cannot tell the model which features are monotone, so a portable plan can have none
    source: ours
    examples:
      - {given: {column.monotone: increasing, request.portable: true}, fires: true}
      - {given: {column.monotone: increasing, request.portable: false}, fires: false}

  - id: monotone-needs-an-order
    when:
      column.monotone: {known: true}
      any: [{column.role: [nominal, text]}, {column.role: binary, column.storage: [text, category]}]
    then: {finding: {kind: monotone, severity: error}}
    priority: 82
    because: >-
      Its values have no known order, so it cannot be monotone. Pass its categories, in ascending order, as its role
    source: ours
    examples:
      - {given: {column.monotone: increasing, column.role: nominal}, fires: true}
      - {given: {column.monotone: increasing, column.role: ordinal}, fires: false}

  - id: role-monotone-levels
    when: {column.monotone: {known: true}, column.declared_order: true}
    then: {column.role: ordinal}
    priority: 83
    because: It has a monotonic constraint, and its {column.distinct} categories have an order.
    source: ours
    examples:
      - {given: {column.monotone: increasing, column.declared_order: true}, fires: true}
      - {given: {column.declared_order: true}, fires: false}

  - id: role-monotone-numbers
    when: {column.monotone: {known: true}, column.number_share: {ge: $parsed_share}}
    then: {column.role: numeric}
    priority: 73
    because: It has a monotonic constraint, so its numbers are treated as amounts and not as codes.
    source: ours
    examples:
      - {given: {column.monotone: increasing, column.number_share: 1}, fires: true}
      - {given: {column.monotone: increasing, column.number_share: 0}, fires: false}

  - id: monotone-elapsed-time
    when: {column.monotone: {known: true}, column.role: datetime}
    then: {parse: {date: {parts: [time]}}}
    priority: 89
    because: Months and weekdays are cyclic, so a monotone date gives only its elapsed time.
    source: ours
    examples:
      - {given: {column.monotone: increasing, column.role: datetime}, fires: true}
      - {given: {column.role: datetime}, fires: false}

  - id: monotone-keeps-order
    when: {column.monotone: {known: true}}
    then: {forbid: [log10, log10_max, reciprocal, function]}
    priority: 89
    because: >-
      The column has a monotonic constraint, and the step may not preserve the order of values unseen in training.
    source: ours
    examples:
      - {given: {column.monotone: decreasing}, fires: true}
      - {given: {column.role: numeric}, fires: false}

  - id: hold-increasing
    when: {column.monotone: increasing, column.role: [numeric, ordinal, binary, datetime]}
    then: {expand: {monotone: {direction: increasing}}}
    priority: 89
    because: The prediction must never decrease as the column increases.
    source: ours
    examples:
      - {given: {column.monotone: increasing, column.role: numeric}, fires: true}
      - {given: {column.monotone: decreasing, column.role: numeric}, fires: false}

  - id: hold-decreasing
    when: {column.monotone: decreasing, column.role: [numeric, ordinal, binary, datetime]}
    then: {expand: {monotone: {direction: decreasing}}}
    priority: 89
    because: The prediction must never increase as the column increases.
    source: ours
    examples:
      - {given: {column.monotone: decreasing, column.role: numeric}, fires: true}
      - {given: {column.monotone: increasing, column.role: numeric}, fires: false}
