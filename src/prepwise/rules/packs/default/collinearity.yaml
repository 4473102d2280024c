format: 1
description: Features of full rank for linear models without a penalty. The step comes last, so it sees added features too.

rules:
  - id: unpenalized-full-rank
    when:
      model.is_linear: true
      model.penalty: none
      table.sparse: false
      not: {any: [{model.no_intercept: true}, {model.positive_weights: true}, {request.portable: true}]}
    then: {rotate: full_rank}
    priority: 55
    purpose: guard
    because: >-
      {model.name} has no penalty, so collinear features, such as a complete one-hot encoding, would leave its
      coefficients undetermined.
    source: ours
    examples:
      - {given: {model.is_linear: true, model.penalty: none, table.sparse: false}, fires: true}
      - {given: {model.is_linear: true, model.penalty: l2, table.sparse: false}, fires: false}

  - id: unpenalized-full-rank-no-intercept
    when:
      model.is_linear: true
      model.penalty: none
      model.no_intercept: true
      table.sparse: false
      not: {any: [{model.positive_weights: true}, {request.portable: true}]}
    then: {select: {full_rank: {intercept: false}}}
    priority: 55
    purpose: guard
    because: >-
      {model.name} has no penalty, so collinear features, such as two complete one-hot encodings, would leave its
      coefficients undetermined.
    source: ours
    examples:
      - {given: {model.is_linear: true, model.penalty: none, model.no_intercept: true, table.sparse: false}, fires: true}
      - {given: {model.is_linear: true, model.penalty: none, table.sparse: false}, fires: false}
