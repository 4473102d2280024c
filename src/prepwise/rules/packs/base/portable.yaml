format: 1
description: Alternative parsers for a portable pipeline, where plain scikit-learn cannot reproduce the built-in ones.

rules:
  - id: portable-words-unordered
    when: {request.portable: true, column.ordered_words: true}
    then: {column.role: nominal}
    priority: 67
    because: Plain scikit-learn does not know the order of these words; declare the categories to keep it.
    source: ours
    examples:
      - {given: {request.portable: true, column.ordered_words: true}, fires: true}
      - {given: {request.portable: false, column.ordered_words: true}, fires: false}

  - id: portable-words-undeclared
    when:
      request.portable: true
      column.role: [numeric, ordinal]
      column.ordered_words: true
      column.declared_order: false
    then: {finding: {kind: role, severity: error}}
    priority: 82
    because: a portable pipeline would rank these words alphabetically; declare the categories, lowest first
    source: ours
    examples:
      - given: {request.portable: true, column.role: ordinal, column.ordered_words: true, column.declared_order: false}
        fires: true
      - given: {request.portable: true, column.role: nominal, column.ordered_words: true, column.declared_order: false}
        fires: false

  - id: portable-filled-or-not
    when: {request.portable: true, table.sparse: false, column.distinct: 1}
    then: {column.role: nominal}
    priority: 81
    because: Only whether the value is missing varies, which a scikit-learn encoder treats as two categories.
    source: ours
    examples:
      - {given: {request.portable: true, table.sparse: false, column.distinct: 1}, fires: true}
      - {given: {request.portable: true, table.sparse: false, column.distinct: 2}, fires: false}

  - id: portable-durations
    when:
      request.portable: true
      column.role: [numeric, ordinal, binary]
      any: [{column.storage: duration}, {column.durations: true}]
    then: {parse: duration}
    priority: 11
    because: The values are durations, and are parsed as seconds.
    source: ours
    examples:
      - {given: {request.portable: true, column.role: numeric, column.storage: duration}, fires: true}
      - {given: {request.portable: true, column.role: numeric, column.storage: number}, fires: false}

  - id: portable-amounts
    when: {request.portable: true, column.role: [numeric, ordinal, binary], column.marks: plain, column.durations: false}
    then: {parse: amount}
    priority: 12
    because: The numbers have a currency or a unit, and one unseen in training must raise an error.
    source: ours
    examples:
      - {given: {request.portable: true, column.role: numeric, column.marks: plain, column.durations: false}, fires: true}
      - {given: {request.portable: true, column.role: numeric}, fires: false}

  - id: portable-cannot-convert
    when:
      request.portable: true
      column.role: [numeric, ordinal]
      column.declared_order: false
      any: [{column.marks: converted}, {column.sentinels: {gt: 1}}]
    then: {finding: {kind: portable, severity: error}}
    priority: 82
    because: >-
      a portable pipeline converts no units, multipliers or bounds, and detects at most one sentinel value; write the
      values as plain numbers, and declare the sentinels
    source: ours
    examples:
      - {given: {request.portable: true, column.role: numeric, column.declared_order: false, column.marks: converted}, fires: true}
      - {given: {request.portable: true, column.role: numeric, column.declared_order: false, column.marks: plain}, fires: false}

  - id: portable-has-no-zones
    when: {request.portable: true, column.role: datetime, any: [{column.zoned: true}, {column.epoch: {known: true}}]}
    then: {finding: {kind: portable, severity: error}}
    priority: 82
    because: a portable pipeline supports no time zones or Unix timestamps; pass the local date and time, without a zone
    source: ours
    examples:
      - {given: {request.portable: true, column.role: datetime, column.zoned: true}, fires: true}
      - {given: {request.portable: true, column.role: datetime}, fires: false}

  - id: portable-two-spellings
    when: {request.portable: true, column.distinct: 2, column.close_levels: true}
    then: {column.role: nominal}
    priority: 79
    because: The two categories differ only in case or leading zeros, which the portable binary encoder would ignore.
    source: ours
    examples:
      - {given: {request.portable: true, column.distinct: 2, column.close_levels: true}, fires: true}
      - {given: {request.portable: true, column.distinct: 2}, fires: false}

  - id: portable-spellings
    when: {request.portable: true, column.role: nominal, column.close_levels: true}
    then: {parse: spelling}
    priority: 11
    because: Some categories differ only in case or leading zeros, so values are matched exactly.
    source: ours
    examples:
      - {given: {request.portable: true, column.role: nominal, column.close_levels: true}, fires: true}
      - {given: {request.portable: true, column.role: nominal}, fires: false}
