format: 1
description: Consequences of declaring a time or group column, and of excluding a column.

thresholds:
  stand_in_share: {value: 0.25, source: ours, meaning: Fraction of shared variance that makes a column a proxy for an excluded one; a correlation of 0.5.}

rules:
  - id: drop-excluded
    when: {column.role: excluded}
    then: {parse: drop}
    priority: 30
    because: The column may not be used.
    source: ours
    examples:
      - {given: {column.role: excluded}, fires: true}
      - {given: {column.role: numeric}, fires: false}

  - id: stock-folds-leak
    when: {request.portable: true, any: [{request.time: true}, {request.groups: true}]}
    then: {forbid: [effects]}
    priority: 80
    because: >-
      scikit-learn's target encoder shuffles its folds, so it would leak from later rows, or from rows of the same
      group.
    source: ours
    examples:
      - {given: {request.portable: true, request.groups: true}, fires: true}
      - {given: {request.portable: false, request.groups: true}, fires: false}

  - id: stands-in
    when:
      column.stand_in_share: {ge: $stand_in_share}
      not: {column.role: [identifier, constant, excluded]}
    then: {finding: {kind: stand_in, severity: warning}}
    priority: 78
    because: >-
      It shares {column.stand_in_share:%} of its variance with {column.stands_in_for}, which is excluded, so the model
      may use it as a proxy variable. Should it be excluded too?
    source: ours
    examples:
      - {given: {column.stand_in_share: 0.6, column.role: nominal}, fires: true}
      - {given: {column.stand_in_share: 0.1, column.role: nominal}, fires: false}
