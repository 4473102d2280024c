format: 1
extends: default

rules:
  - id: hours-on-a-circle
    when:
      column.hour_of_day: true
      column.role: numeric
      not: {model.family: [tree, forest, boosting]}
    then: {shape: none, scale: none, expand: circle}
    priority: 95
    because: The hours run from {column.min} to {column.max}, and on a circle the last lies next to the first.
    examples:
      - {given: {column.hour_of_day: true, column.role: numeric, model.family: knn}, fires: true}
      - {given: {column.hour_of_day: true, column.role: numeric, model.family: tree}, fires: false}

  - id: smoother-standardize
    when: {model.family: smoother, column.role: [numeric, ordinal]}
    then: {scale: standardize}
    priority: 90
    because: One bandwidth serves every column, and this one has a variance of {column.variance}.
    examples:
      - {given: {model.family: smoother, column.role: numeric}, fires: true}
      - {given: {model.family: knn, column.role: numeric}, fires: false}
