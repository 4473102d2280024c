format: 1
description: Findings about how the target is parsed.

rules:
  - id: target-has-sentinel
    when: {target.sentinel: {known: true}}
    then: {finding: {kind: target_sentinel, severity: warning}}
    priority: 74
    because: >-
      The target is {target.sentinel} in {target.sentinel_share:%} of the rows, far outside its other values, and the
      model will learn to predict it. If it is a sentinel for missing values, declare it under the target's name
      (missing=, or --missing), which leaves those rows out.
    source: ours
    examples:
      - {given: {target.sentinel: -200, target.sentinel_share: 0.2}, fires: true}
      - {given: {}, fires: false}

  - id: target-declared-missing
    when: {target.declared_missing: {gt: 0}, request.portable: false}
    then: {finding: target_sentinel}
    priority: 30
    because: The fit leaves out the {target.declared_missing} rows whose target is a declared sentinel value.
    source: ours
    examples:
      - {given: {target.declared_missing: 6, request.portable: false}, fires: true}
      - {given: {request.portable: false}, fires: false}

  - id: target-decimal-unknown
    when: {task.kind: regression, target.ambiguous_decimal: true}
    then: {finding: {kind: ambiguous, severity: warning}}
    priority: 61
    because: >-
      The target has ambiguous numbers such as 1,234 or 1.234. A comma is parsed as a thousands separator, and a dot as
      a decimal point. Declare the format under the target's name as decimal_point or decimal_comma (formats=, or
      --read-as).
    source: ours
    examples:
      - {given: {task.kind: regression, target.ambiguous_decimal: true}, fires: true}
      - {given: {task.kind: regression, target.ambiguous_decimal: false}, fires: false}

  - id: target-has-strays
    when:
      task.kind: regression
      target.number_share: {ge: 0.5, lt: 1}
    then: {finding: {kind: target_gaps, severity: warning}}
    priority: 73
    because: Some values of the target cannot be parsed as numbers. Correct them, or drop those rows before fitting.
    source: ours
    examples:
      - {given: {task.kind: regression, target.number_share: 0.97}, fires: true}
      - {given: {task.kind: regression, target.number_share: 1}, fires: false}

  - id: portable-target-is-not-parsed
    when:
      request.portable: true
      any: [{target.declared_missing: {gt: 0}}, {task.kind: regression, target.storage: text}]
    then: {finding: {kind: portable, severity: warning}}
    priority: 72
    because: >-
      A portable pipeline passes the target to the model unchanged. Convert its text to numbers, and drop the rows with
      a sentinel value, before fitting.
    source: ours
    examples:
      - {given: {request.portable: true, task.kind: regression, target.storage: text}, fires: true}
      - {given: {request.portable: false, task.kind: regression, target.storage: text}, fires: false}
