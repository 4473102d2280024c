format: 1
extends: paper
description: Uses every construct of release 0.2.0.
thresholds:
  many_levels: {value: 12, meaning: Levels past which dummies are capped., source: a sample}
  tiny: 1e-5
facts:
  column.size: {type: choice, choices: [small, large], default: small, meaning: How many levels the column has.}
disable: [svm-dummies]
rules:
  - id: large
    when: {column.distinct: {gt: $many_levels, le: 1000}}
    then: {column.size: large}
  - id: cap-dummies
    when:
      all:
        - column.size: large
        - column.role: [nominal, text]
      not: {model.family: {in: [tree, forest]}}
    then:
      encode: {dummies: {max_levels: $many_levels}}
    priority: 95
    purpose: accuracy
    because: It has {column.distinct} levels, over {$many_levels}, and {column.missing_share:%} gaps.
    source: a sample
    examples:
      - {given: {column.distinct: 40, column.role: nominal, model.family: knn}, fires: true}
      - {given: {column.distinct: 4, column.role: nominal, model.family: null}, fires: false}
  - id: knn-minmax
    when: {model.family: knn, column.role: numeric}
    then: {impute: [flag_gaps, median], shape: none, scale: [standardize, {minmax: {clip: true}}]}
    priority: 75
  - id: no-logs
    when:
      any: [{column.min: {lt: $tiny}}, {column.min: {known: false}}]
    then: {forbid: [log10, reciprocal]}
    purpose: guard
  - id: no-rotation
    then: {forbid: {rotate: unit_rows}}
  - id: short-table
    when: {table.rows: {lt: 50}}
    then: {finding: {kind: size, severity: warning}}
  - id: whole-target
    when: {target.whole: true, target.min: {ge: 0}}
    then: {finding: counts}
  - id: drop-personal
    when: {column.name: {like: ["pii_*"]}}
    then: {parse: drop}
    priority: 900
    owner: privacy team
invariants:
  - id: never-personal
    when: {column.name: {like: ["pii_*"]}}
    always: {parse: drop}
    because: Personal data may not reach a model.
    owner: privacy team
retired:
  rules: [old-rule]
  thresholds: {old_threshold: 3}
