format: 1
description: >-
  A detected sentinel may be a valid value, and several in one column may mean different things. These rules keep each
  one distinct, so that a wrong guess loses no information.

facts:
  column.keeps_sentinels:
    type: bool
    default: false
    meaning: The model receives the column's sentinel values unchanged.

rules:
  - id: sentinels-need-no-indicator
    when:
      column.role: [numeric, ordinal, binary]
      column.sentinel: {gt: -1.0e+15, lt: 1.0e+15}
      column.fragile: false
      not: {request.portable: true, any: [{column.storage: duration}, {column.durations: true}]}
      any:
        - model.learns_by: splits
        - model.likelihood: categories
        - model.compares_raw_values: true
        # An indicator that is constant within a class would have zero variance there.
        - {model.family: discriminant, model.is_linear: false}
        - {model.learns_by: independence, request.interpretable: true}
    then: {column.keeps_sentinels: true}
    priority: 40
    purpose: guard
    because: "{model.name} gains nothing from an indicator for {column.sentinel}."
    source: ours
    examples:
      - {given: {column.role: numeric, column.sentinel: -999, model.family: forest}, fires: true}
      - {given: {column.role: numeric, column.sentinel: -999, model.family: linear}, fires: false}

  - id: keep-sentinels
    when: {column.keeps_sentinels: true}
    then: {parse: {number: {sentinels: false}}}
    priority: 11
    purpose: guard
    because: "{model.name} can tell {column.sentinel} from the other values by itself, so it is not replaced."
    source: ours
    examples:
      - {given: {column.keeps_sentinels: true}, fires: true}
      - {given: {column.keeps_sentinels: false}, fires: false}

  - id: flag-sentinels
    when: {column.role: [numeric, ordinal, binary], column.sentinel: {known: true}, column.keeps_sentinels: false}
    then: {impute: [{flag_sentinels: {min_rows: $gap_rows}}, median]}
    priority: 41
    purpose: guard
    because: >-
      The value {column.sentinel} is imputed as a sentinel, and each such value gets an indicator that keeps its effect.
    source: ours
    examples:
      - {given: {column.role: numeric, column.sentinel: -999, model.family: linear}, fires: true}
      - {given: {column.role: numeric, column.sentinel: -999, model.family: forest}, fires: false}
