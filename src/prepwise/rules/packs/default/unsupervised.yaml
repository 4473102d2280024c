format: 1
description: Clustering and anomaly detection. Guards forbid every step that needs a target.

rules:
  - id: learns-without-target
    when: {task.kind: unsupervised, model.kind: {known: false}}
    then: {model.learns_by: other}
    priority: 65
    purpose: guard
    because: "{model.name} has no target to correct a distortion by, so distances and outliers are preserved."
    source: ours
    examples:
      - {given: {task.kind: unsupervised, model.family: knn}, fires: true}
      - {given: {model.family: knn, model.kind: classifier}, fires: false}

  - id: detector-keeps-sentinels
    when: {model.detects_outliers: true, column.role: [numeric, ordinal], column.sentinel: {known: true}, request.portable: false}
    then: {column.keeps_sentinels: true}
    priority: 41
    purpose: guard
    because: "{column.sentinel} may be one of the outliers that {model.name} looks for."
    source: ours
    examples:
      - {given: {model.detects_outliers: true, column.role: numeric, column.sentinel: 9999, request.portable: false}, fires: true}
      - {given: {column.role: numeric, column.sentinel: 9999, request.portable: false}, fires: false}

  - id: common-categories-only
    when: {task.kind: unsupervised, column.role: nominal, column.distinct: {gt: $many_levels}}
    then: {encode: {common_dummies: {max_levels: $many_levels, min_rows: $level_rows}}}
    priority: 48
    purpose: guard
    because: >-
      Without a target the {column.distinct} categories cannot be tested, and the rare ones may identify people, so only
      the common ones are encoded.
    source: ours
    examples:
      - {given: {task.kind: unsupervised, column.role: nominal, column.distinct: 500}, fires: true}
      - {given: {task.kind: unsupervised, column.role: nominal, column.distinct: 5}, fires: false}
