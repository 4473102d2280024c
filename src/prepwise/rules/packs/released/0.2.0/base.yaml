# The rules of release 0.2.0. Packs pin them by that name, so what they decide never changes.
extends: null
copy_of: base
format: 1
thresholds:
  leak_share: {value: 0.98, meaning: A column that alone explains this much of a quantity is suspect., source: ours}
  leak_purity: {value: 0.95, meaning: A column that alone removes this share of the errors is suspect., source: ours}
  heavy_missing: {value: 0.5, meaning: Share of gaps past which a column is mostly guessed., source: ours}
  redundant_correlation: {value: 0.98, meaning: Correlation past which two columns say the same., source: ours}
  imbalance_ratio: {value: 9, meaning: Largest class over smallest from which accuracy misleads., source: ours}
  rows_to_split: {value: 5, meaning: Rows that a class needs to appear in each of five folds., source: ours}
  fine_spread: {value: 0.0001, meaning: 'Below this range, or range over magnitude, 32-bit floats blur a column.', source: ours}
  huge_value: {value: 1000000000000000.0, meaning: Past this magnitude sums of squares overflow 32-bit floats., source: ours}
  stand_in_share: {value: 0.25, meaning: 'Share of an excluded column that makes another its stand-in, as a correlation of
      0.5 does.', source: ours}
  parsed_share: {value: 0.9, meaning: Share of cells that must read as numbers or dates; the rest are strays., source: ours}
  few_levels: {value: 20, meaning: Up to this many whole numbers held as text are taken for codes., source: ours}
  unique_share: {value: 0.95, meaning: Share of distinct values at which a column counts as unique., source: ours}
  enough_rows: {value: 30, meaning: 'With fewer cells, distinct values are no sign of a key or of free text.', source: ours}
  repeated_code: {value: 3, meaning: Rows a level that a column of codes has at least., source: ours}
  sentence_words: {value: 3, meaning: Mean words a cell from which strings count as free text., source: ours}
  few_classes: {value: 10, meaning: Up to this many whole numbers are classes where the model does not say., source: ours}
rules:
- id: leaks-quantity
  when:
    task.kind: regression
    column.target_r2: {ge: $leak_share}
    not:
      column.role: [identifier, constant]
  then:
    finding: {kind: leak, severity: warning}
  priority: 80
  because: It alone explains {column.target_r2:%} of the target, so it may leak it. Is it known when you predict?
  source: ours
- id: leaks-classes
  when:
    task.kind: classification
    column.target_purity: {ge: $leak_purity}
    not:
      column.role: [identifier, constant]
  then:
    finding: {kind: leak, severity: warning}
  priority: 80
  because: It alone removes {column.target_purity:%} of the errors on the target, so it may leak it. Is it known when you
    predict?
  source: ours
- id: gaps-in-target
  when:
    target.missing: {gt: 0}
  then:
    finding: {kind: target_gaps, severity: warning}
  priority: 75
  because: The target is missing in {target.missing} of {table.rows} rows. Drop those rows before fitting.
  source: ours
- id: class-too-rare
  when:
    task.kind: classification
    target.smallest_class: {lt: $rows_to_split}
  then:
    finding: {kind: rare_class, severity: warning}
  priority: 70
  because: The target's rarest class has {target.smallest_class} row(s), too few to split into training and test.
  source: ours
- id: classes-imbalanced
  when:
    task.kind: classification
    target.imbalance: {ge: $imbalance_ratio}
  then: {finding: imbalance}
  priority: 65
  because: 'The classes are imbalanced: the largest is {target.imbalance} times the smallest. Judge the model by AUC or recall,
    not accuracy.'
  source: ours
- id: day-or-month-first
  when: {column.role: datetime, column.ambiguous_order: true, column.declared_format: false}
  then:
    finding: {kind: ambiguous, severity: warning}
  priority: 60
  because: 'The dates are ambiguous: day and month could come in either order. Dots are read day first, and other separators
    month first, unless more cells read another way. Declare the format as dmy or mdy (formats=, or --read-as).'
  source: ours
- id: decimal-or-thousands
  when: {column.role: numeric, column.ambiguous_decimal: true, column.declared_format: false}
  then:
    finding: {kind: ambiguous, severity: warning}
  priority: 60
  because: Numbers such as 1,234 or 1.234 are ambiguous. A comma is read as a thousands mark, and a dot as a decimal point.
    Declare the format as decimal_point or decimal_comma (formats=, or --read-as).
  source: ours
- id: century-unknown
  when: {column.role: datetime, column.ambiguous_century: true}
  then:
    finding: {kind: ambiguous, severity: warning}
  priority: 60
  because: 'The years have two digits, so the century is a guess: the one that keeps them together and ends before 2050. Write
    all four digits if that is wrong.'
  source: ours
- id: hours-or-minutes
  when:
    column.ambiguous_clock: true
    not:
      column.role: [identifier, excluded]
  then:
    finding: {kind: ambiguous, severity: warning}
  priority: 60
  because: Some clocks have fewer parts than others, which could be hours and minutes or minutes and seconds. Write all three
    parts.
  source: ours
- id: choices-or-decimals
  when: {column.listing: tags, column.decimal_comma: true, column.number_share: 1}
  then:
    finding: {kind: ambiguous, severity: warning}
  priority: 60
  because: The comma in cells such as 2,5 seems to separate choices. If it is a decimal comma, declare the format as decimal_comma
    (formats=, or --read-as).
  source: ours
- id: read-as-bounds
  when: {column.role: numeric, column.bounds: true}
  then:
    finding: {kind: bounds, severity: warning}
  priority: 56
  because: Some cells give only a bound, such as <10, and are read as that number.
  source: ours
- id: mixed-units
  when:
    column.units: {gt: 1}
    any:
    - {column.role: numeric}
    - column.units: {le: 4}
      column.distinct: {gt: $few_levels}
      column.number_share: {ge: 0.4}
  then:
    finding: {kind: units, severity: warning}
  priority: 55
  because: The numbers come in {column.units} different units, which cannot be converted. Bring them to one.
  source: ours
- id: order-unknown
  when:
    column.role: ordinal
    column.declared_order: false
    not:
      any:
      - {column.ordered_words: true}
      - column.number_share: {ge: $parsed_share}
  then:
    finding: {kind: order, severity: warning}
  priority: 55
  because: The order of its {column.distinct} levels is unknown, so it is alphabetical. Give the levels as its role.
  source: ours
- id: counts-the-rows
  when:
    column.role: numeric
    column.distinct_share: 1
    column.density: 1
    column.present: {ge: $enough_rows}
  then:
    finding: {kind: identifier, severity: warning}
  priority: 50
  because: It holds {column.distinct} consecutive whole numbers once each, like a row number. If it is one, declare it an
    identifier.
  source: ours
- id: left-out-on-a-guess
  when:
    column.role: identifier
    column.serial: true
    not:
      any:
      - {column.name_hint: key}
      - {column.private: true}
  then:
    finding: {kind: identifier, severity: warning}
  priority: 46
  because: Its {column.distinct} values look like serial numbers, so it is left out. If it means something, declare its role.
  source: ours
- id: may-be-unix-time
  when:
    column.role: numeric
    column.epoch: [seconds, milliseconds, microseconds, nanoseconds]
    column.name_hint: none
  then: {finding: role}
  priority: 44
  because: Its numbers could be Unix times, in {column.epoch} since 1970. If so, declare the role datetime.
  source: ours
- id: list-not-split
  when:
    column.listing: {known: true}
    column.role: [nominal, text]
    any:
    - {request.portable: true}
    - {request.exportable: true}
  then:
    finding: {kind: list, severity: warning}
  priority: 47
  because: The cells are lists, which a portable or exportable pipeline cannot split. Give each item a column.
  source: ours
- id: is-identifier
  when: {column.role: identifier}
  then: {finding: identifier}
  priority: 45
  because: It is an identifier, with {column.distinct} distinct values, and is left out.
  source: ours
- id: is-duplicate
  when:
    column.duplicate_of: {known: 'true'}
    not:
      column.role: [identifier, constant]
  then: {finding: duplicate}
  priority: 40
  because: It duplicates {column.duplicate_of}.
  source: sklearn preprocessing tour, redundant columns
- id: is-redundant
  when:
    column.role: [numeric, ordinal, binary]
    column.twin_correlation: {ge: $redundant_correlation}
    column.duplicate_of: {known: 'false'}
  then: {finding: redundant}
  priority: 35
  because: It is nearly redundant, with a correlation of {column.twin_correlation} to {column.twin}.
  source: sklearn preprocessing tour, redundant columns
- id: mostly-missing
  when:
    column.missing_share: {ge: $heavy_missing}
    not: {column.role: excluded}
  then: {finding: missing}
  priority: 30
  because: '{column.missing_share:%} of its cells are missing.'
  source: ours
- id: has-sentinel
  when:
    column.role: [numeric, ordinal]
    column.sentinel: {known: true}
  then: {finding: sentinel}
  priority: 25
  because: The value {column.sentinel} lies far outside the others, and is read as missing.
  source: ours
- id: has-strays
  when:
    column.role: numeric
    column.stray_levels: {gt: 0}
    column.number_share: {gt: 0, lt: 1}
  then: {finding: strays}
  priority: 20
  because: Only {column.number_share:%} of its cells are numbers; the others are read as missing.
  source: ours
- id: model-points-at-columns
  when:
    model.column_parameter: {known: 'true'}
  then:
    finding: {kind: model, severity: error}
  priority: 83
  because: '{model.name} has {model.column_parameter} set for particular columns, and preprocessing adds, drops and moves
    columns; leave it unset, or fit the model yourself on the output of a preprocessor advised without it'
  source: ours
- id: categories-need-bins
  when:
    model.likelihood: categories
    column.role: [numeric, ordinal, binary, datetime]
  then: {scale: bin_codes, expand: none}
  priority: 87
  because: '{model.name} takes each value for a category and fails on a new one, so the numbers are binned.'
  source: ours
- id: covariances-need-codes
  when: {model.family: discriminant, model.is_linear: false, column.role: nominal}
  then: {encode: codes}
  priority: 12
  because: '{model.name} inverts each class''s covariance, which dummies would make singular.'
  source: ours
- id: one-feature-only
  when: {model.single_feature: true}
  then:
    select:
      spearman: {count: 1}
    interact: none
    rotate: none
  priority: 87
  because: '{model.name} takes one feature, so it gets the one that rises or falls most steadily with the target.'
  source: ours
- id: no-intercept-no-centring
  when:
    model.no_intercept: true
    column.role: [numeric, ordinal, binary, datetime]
  then: {derive: none, shape: none, scale: maxabs}
  priority: 86
  because: '{model.name} has no intercept, so 0 must stay 0, and the column is only divided by its largest value.'
  source: ours
- id: no-intercept-no-additions
  when: {model.no_intercept: true}
  then: {interact: none, rotate: none}
  priority: 86
  because: '{model.name} has no intercept, and a centred feature would give it one.'
  source: ours
- id: positive-weights-no-products
  when: {model.positive_weights: true}
  then: {interact: none, rotate: none}
  priority: 85
  because: '{model.name} allows no negative coefficient, and a product could still make its prediction fall.'
  source: ours
- id: positive-weights-no-derived
  when:
    model.positive_weights: true
    column.role: [numeric, ordinal, datetime]
  then: {derive: none}
  priority: 85
  because: '{model.name} allows no negative coefficient, and a derived column could still make its prediction fall.'
  source: ours
- id: full-rank-codes
  when: {model.needs_full_rank: true, column.role: nominal}
  then: {encode: effects}
  priority: 86
  because: '{model.name} inverts a covariance, which dummies would make singular.'
  source: ours
- id: full-rank-no-flags
  when:
    model.needs_full_rank: true
    column.role: [numeric, ordinal, datetime]
  then: {derive: none, impute: median}
  priority: 86
  because: '{model.name} inverts a covariance, which spans of dates, or flags of the same gaps, would make singular.'
  source: ours
- id: raw-distance-numbers
  when:
    model.compares_raw_values: true
    column.role: [numeric, ordinal, binary, datetime]
  then: {derive: none, impute: median, shape: none, scale: none, expand: none}
  priority: 88
  because: The distance of {model.name} is defined on the values themselves, so they stay as they are.
  source: ours
- id: raw-distance-levels
  when: {model.compares_raw_values: true, column.role: nominal}
  then: {encode: dummies}
  priority: 88
  because: The distance of {model.name} asks whether two values are the same, which dummies answer.
  source: ours
- id: raw-distance-no-additions
  when: {model.compares_raw_values: true}
  then: {weight: none, interact: none, rotate: none}
  priority: 88
  because: The distance of {model.name} is defined on the columns themselves, so none is added or mixed.
  source: ours
- id: monotone-needs-a-model
  when:
    request.monotone: true
    model.takes_monotone: {known: false}
  then:
    finding: {kind: monotone, severity: error}
  priority: 82
  because: '{model.name}, as it is set up, cannot be held to a direction in a column. Linear models, LightGBM, XGBoost, CatBoost
    and sklearn''s trees, forests and histogram boosting can, alone or in a search or a calibration, unless a booster has
    linear leaves or a loss on absolute errors or quantiles'
  source: ours
- id: monotone-needs-one-score
  when:
    request.monotone: true
    task.kind: classification
    target.distinct: {gt: 2}
  then:
    finding: {kind: monotone, severity: error}
  priority: 82
  because: With {target.distinct} classes there is no one prediction to rise or fall, so no column can be monotone
  source: ours
- id: monotone-is-not-portable
  when: {request.monotone: true, request.portable: true}
  then:
    finding: {kind: monotone, severity: error}
  priority: 82
  because: A stock pipeline cannot tell the model which features are monotone, so a portable plan can have none
  source: ours
- id: monotone-needs-an-order
  when:
    column.monotone: {known: true}
    any:
    - column.role: [nominal, text]
    - column.role: binary
      column.storage: [text, category]
  then:
    finding: {kind: monotone, severity: error}
  priority: 82
  because: Its values have no known order, so it cannot be monotone. Give its levels, from the lowest, as its role
  source: ours
- id: role-monotone-levels
  when:
    column.monotone: {known: true}
    column.declared_order: true
  then: {column.role: ordinal}
  priority: 83
  because: It is to be monotone, and its {column.distinct} levels have an order.
  source: ours
- id: role-monotone-numbers
  when:
    column.monotone: {known: true}
    column.number_share: {ge: $parsed_share}
  then: {column.role: numeric}
  priority: 73
  because: It is to be monotone, so its numbers are amounts and no codes.
  source: ours
- id: monotone-elapsed-time
  when:
    column.monotone: {known: true}
    column.role: datetime
  then:
    parse:
      date:
        parts: [time]
  priority: 89
  because: Months and weekdays come round again, so a monotone date gives only its elapsed time.
  source: ours
- id: monotone-keeps-order
  when:
    column.monotone: {known: true}
  then:
    forbid: [log10, log10_max, reciprocal, function]
  priority: 89
  because: The column is to be monotone, and the step may not keep the order of values that training lacked.
  source: ours
- id: hold-increasing
  when:
    column.monotone: increasing
    column.role: [numeric, ordinal, binary, datetime]
  then:
    expand:
      monotone: {direction: increasing}
  priority: 89
  because: You asked that the prediction never fall as the column rises.
  source: ours
- id: hold-decreasing
  when:
    column.monotone: decreasing
    column.role: [numeric, ordinal, binary, datetime]
  then:
    expand:
      monotone: {direction: decreasing}
  priority: 89
  because: You asked that the prediction never rise as the column rises.
  source: ours
- id: name-is-blank
  when:
    column.name: {words: ''}
    not:
      column.name: {like: '*[! #]*'}
  then: {column.name_hint: key}
  priority: 70
  because: An exported index has no name.
  source: ours
- id: name-of-a-measure
  when:
    column.name: {words: '* index|key'}
    not:
      column.name:
        words: [index|key, row|record|case|customer|account|order|invoice|ticket|patient|serial|sample|phone|member *]
  then: {column.name_hint: none}
  priority: 60
  because: A body mass index is no key, so index and key count only alone or after a kind of record.
  source: ours
- id: name-of-a-key
  when:
    column.name:
      words: ['* id|ids|uuid|guid|key|pk|index|idx|rowid|rownum|rownames|unnamed|serial|ssn|iban|imei|isbn|mrn', id *, no|row|record,
        '* row|record|case|customer|account|order|invoice|ticket|patient|serial|sample|phone|member no|nr|number|num']
  then: {column.name_hint: key}
  priority: 50
  because: The name is that of a key.
  source: ours
- id: name-of-an-amount
  when:
    column.name:
      words: ['* count|counts|n|num|total|sum|amount|qty|quantity|rate|score|size|mean|avg|per|price|pct|percent|share|ratio
          *', '* age|years|months|weeks|days|hours|minutes|mins|seconds|secs|duration|distance|tenure *', no|nr|number *]
  then: {column.name_hint: amount}
  priority: 40
  because: The name is that of an amount.
  source: ours
- id: name-of-a-code
  when:
    column.name: {words: '* code|codes|zip|zipcode|postal|postcode|fips|sku'}
  then: {column.name_hint: code}
  priority: 30
  because: The name is that of a code.
  source: ours
- id: name-of-a-kind
  when:
    column.name:
      words: ['* type|kind|category|cat|class|subclass|status|channel|brand|vendor|browser|color|colour', '* region|district|state|country|county|city|department|dept|branch|store|shop|site|station',
        '* occupation|job|race|ethnicity|religion|marital|origin']
    not:
      column.name: {words: '* on|in|at|to|since|from|with|until|within *'}
  then: {column.name_hint: code}
  priority: 25
  because: The name ends in a kind of thing, which numbers would only label.
  source: ours
- id: name-of-a-date
  when:
    column.name:
      words: ['* date|dt|day|dob|timestamp|ts|time|datetime|epoch|unix|unixtime|utc|created|updated|modified *', '* at|on']
  then: {column.name_hint: date}
  priority: 20
  because: The name is that of a date.
  source: ours
- id: name-of-a-coordinate
  when:
    column.name:
      words: ['* lat|lon|lng|long', lat|lon|lng *, '* latitude|lattitude|longitude|longtitude *']
  then: {column.name_hint: coordinate}
  priority: 15
  because: The name is that of a latitude or a longitude.
  source: ours
- id: portable-words-unordered
  when: {request.portable: true, column.ordered_words: true}
  then: {column.role: nominal}
  priority: 67
  because: Stock scikit-learn does not know the order of these words; declare the levels to keep it.
  source: ours
- id: portable-words-undeclared
  when:
    request.portable: true
    column.role: [numeric, ordinal]
    column.ordered_words: true
    column.declared_order: false
  then:
    finding: {kind: role, severity: error}
  priority: 82
  because: a portable pipeline would rank these words alphabetically; declare the levels, lowest first
  source: ours
- id: portable-filled-or-not
  when: {request.portable: true, table.sparse: false, column.distinct: 1}
  then: {column.role: nominal}
  priority: 81
  because: Only whether a cell is filled varies, which a stock encoder reads as two levels.
  source: ours
- id: portable-durations
  when:
    request.portable: true
    column.role: [numeric, ordinal, binary]
    any:
    - {column.storage: duration}
    - {column.durations: true}
  then: {parse: duration}
  priority: 11
  because: The cells are lengths of time, and are read as seconds.
  source: ours
- id: portable-amounts
  when:
    request.portable: true
    column.role: [numeric, ordinal, binary]
    column.marks: plain
    column.durations: false
  then: {parse: amount}
  priority: 12
  because: The numbers carry a currency or a unit, and one that training lacked must stop the pipeline.
  source: ours
- id: portable-cannot-convert
  when:
    request.portable: true
    column.role: [numeric, ordinal]
    column.declared_order: false
    any:
    - {column.marks: converted}
    - column.sentinels: {gt: 1}
  then:
    finding: {kind: portable, severity: error}
  priority: 82
  because: a portable pipeline converts no units, multipliers or bounds, and finds one code for gaps at most; write the cells
    as plain numbers, and declare the codes
  source: ours
- id: portable-has-no-zones
  when:
    request.portable: true
    column.role: datetime
    any:
    - {column.zoned: true}
    - column.epoch: {known: true}
  then:
    finding: {kind: portable, severity: error}
  priority: 82
  because: a portable pipeline knows no time zones or Unix times; give the local date and time, without a zone
  source: ours
- id: portable-two-spellings
  when: {request.portable: true, column.distinct: 2, column.close_levels: true}
  then: {column.role: nominal}
  priority: 79
  because: The two levels differ only in case or leading zeros, which a portable flag would ignore.
  source: ours
- id: portable-spellings
  when: {request.portable: true, column.role: nominal, column.close_levels: true}
  then: {parse: spelling}
  priority: 11
  because: Some levels differ only in case or leading zeros, so cells are matched as they are spelled.
  source: ours
- id: drop-unusable
  when:
    column.role: [identifier, constant]
  then: {parse: drop}
  priority: 30
  because: A model learns nothing for new rows from a key or a constant. The count of distinct values is {column.distinct}.
  source: ours
- id: parse-sparse
  when:
    table.sparse: true
    model.accepts_sparse: true
    column.role: [numeric, ordinal, binary]
  then: {parse: sparse, impute: zero}
  priority: 25
  because: '{model.name} takes sparse input, so the table stays sparse.'
  source: ours
- id: parse-ranks
  when:
    any:
    - column.role: [numeric, ordinal]
      column.declared_order: true
    - column.role: [numeric, ordinal]
      column.ordered_words: true
    - column.role: ordinal
      not:
        column.number_share: {ge: $parsed_share}
  then: {parse: rank}
  priority: 20
  because: The {column.distinct} levels have an order, which numbering them 1, 2, 3 keeps.
  source: ours
- id: parse-flags
  when:
    column.role: binary
    any:
    - column.storage: [text, category]
    - {column.distinct: 1}
  then: {parse: flag}
  priority: 20
  because: A column with two values needs only one feature.
  source: ours
- id: parse-numbers
  when:
    column.role: [numeric, ordinal, binary]
  then: {parse: number}
  priority: 10
  because: The cells are read as numbers.
  source: ours
- id: parse-number-lists
  when:
    column.role: numeric
    column.listing: numbers
    column.number_share: {known: false}
  then: {parse: number_list}
  priority: 21
  because: Each cell holds several numbers.
  source: ours
- id: parse-labels
  when:
    column.role: [nominal, text]
  then: {parse: label}
  priority: 10
  because: The cells are read as labels, whatever their padding.
  source: ours
- id: parse-dates
  when: {column.role: datetime}
  then: {parse: date, scale: standardize}
  priority: 10
  because: A model needs numbers, so a date becomes the time elapsed and parts such as the month and the weekday.
  source: ours
- id: fill-numbers
  when:
    column.role: [numeric, ordinal, datetime]
  then: {impute: median}
  priority: 10
  because: New rows may have gaps, which get the training median. Here {column.missing_share:%} of the cells are missing.
  source: ours
- id: fill-flags
  when: {column.role: binary}
  then: {impute: mean}
  priority: 10
  because: New rows may have gaps or a third value. Those get the training mean, which takes neither side.
  source: ours
- id: encode-labels
  when:
    column.role: [nominal, text]
  then: {encode: dummies}
  priority: 10
  because: The {column.distinct} levels have no order, so each common one gets its own feature.
  source: ours
- id: encode-text
  when: {column.role: text}
  then: {encode: ngrams}
  priority: 15
  because: Whole texts seldom repeat ({column.distinct} different ones here), so parts of their words are counted.
  source: ours
- id: encode-tags
  when:
    column.role: [nominal, text]
    column.listing: tags
  then: {encode: tags}
  priority: 57
  because: The cells are lists, and each tag counts by itself.
  source: ours
- id: fragile
  when:
    column.role: [numeric, ordinal, binary]
    any:
    - column.range: {gt: 0, lt: $fine_spread}
    - column.relative_range: {gt: 0, lt: $fine_spread}
    - column.magnitude: {gt: $huge_value}
  then: {column.fragile: true}
  priority: 10
  because: The column spans {column.range} at a magnitude of {column.magnitude}.
  source: ours
- id: rescale-fragile
  when: {column.fragile: true}
  then: {scale: minmax}
  priority: 15
  because: The column spans {column.range} at a magnitude of {column.magnitude}, which models lose in rounding.
  source: ours
- id: keep-nonnegative
  when:
    model.accepts_negative: false
    column.role: [numeric, ordinal, binary, datetime]
    not:
      column.min: {ge: 0}
  then:
    scale:
      minmax: {clip: true}
  priority: 16
  because: '{model.name} refuses negative values, so the column is moved into [0, 1].'
  source: ours
- id: drop-excluded
  when: {column.role: excluded}
  then: {parse: drop}
  priority: 30
  because: The column may not be used.
  source: ours
- id: stock-folds-leak
  when:
    request.portable: true
    any:
    - {request.time: true}
    - {request.groups: true}
  then:
    forbid: [effects]
  priority: 80
  because: The stock target encoder shuffles its folds, so it would look ahead in time, or across one group.
  source: ours
- id: stands-in
  when:
    column.stand_in_share: {ge: $stand_in_share}
    not:
      column.role: [identifier, constant, excluded]
  then:
    finding: {kind: stand_in, severity: warning}
  priority: 78
  because: It shares {column.stand_in_share:%} of its variation with {column.stands_in_for}, which is excluded, so the model
    may use it as a stand-in. Should it be excluded too?
  source: ours
- id: looks-like-a-tally
  when:
    column.min: 0
    column.skewness: {gt: 1}
  then: {column.tally: true}
  priority: 10
  because: The values start at 0 and trail off to the right, with a skewness of {column.skewness}.
  source: ours
- id: role-constant
  when:
    any:
    - {column.distinct: 0}
    - {column.distinct: 1, column.missing_share: 0}
  then: {column.role: constant}
  priority: 85
  because: Every row is the same, so the column says nothing.
  source: ours
- id: role-sparse
  when: {table.sparse: true}
  then: {column.role: numeric}
  priority: 84
  because: A sparse matrix holds quantities.
  source: ours
- id: role-filled-or-not
  when:
    column.distinct: 1
    column.missing_share: {gt: 0}
  then: {column.role: binary}
  priority: 80
  because: The column has one value and {column.missing_share:%} gaps, so it tells only whether a cell is filled.
  source: ours
- id: role-dates
  when:
    column.date_share: {ge: $parsed_share}
  then: {column.role: datetime}
  priority: 78
  because: '{column.date_share:%} of the cells are dates.'
  source: ours
- id: role-compact-dates
  when:
    column.compact_dates: true
    column.epoch: {known: false}
    not:
      column.name_hint: [key, code, amount]
    any:
    - {column.name_hint: date}
    - column.distinct: {gt: $few_levels}
  then: {column.role: datetime}
  priority: 77
  because: All {column.distinct} values are digits that read as a date.
  source: ours
- id: role-counted-time
  when:
    column.epoch: {known: true}
    column.name_hint: date
    column.distinct: {gt: 2}
    not: {request.portable: true}
  then: {column.role: datetime}
  priority: 76
  because: The name is that of a date, and the numbers count {column.epoch} as spreadsheets or Unix time do.
  source: ours
- id: role-binary
  when: {column.distinct: 2}
  then: {column.role: binary}
  priority: 75
  because: The column has two values.
  source: ours
- id: role-declared-order
  when: {column.declared_order: true}
  then: {column.role: ordinal}
  priority: 74
  because: Its {column.distinct} levels come with an order.
  source: ours
- id: role-named-key
  when:
    column.name_hint: key
    column.distinct_share: {ge: $unique_share}
    any:
    - {column.whole: true}
    - column.number_share: {lt: $parsed_share}
  then: {column.role: identifier}
  priority: 72
  because: The name suggests an ID, and there are {column.distinct} different values in {column.present} rows.
  source: ours
- id: looks-like-serials
  when:
    column.storage: [text, category]
    column.distinct_share: {ge: $unique_share}
    column.present: {ge: $enough_rows}
    any:
    - column.zero_padded: true
      column.width: {known: true}
      column.bare_digits: true
    - column.number_share: {lt: 0.5}
      column.stems: 1
    - column.number_share: {lt: 0.5}
      column.words: 1
      column.width: {known: true}
  then: {column.serial: true}
  priority: 10
  because: There are {column.distinct} different strings of one pattern in {column.present} rows, like serial numbers.
  source: ours
- id: role-serial-strings
  when: {column.serial: true}
  then: {column.role: identifier}
  priority: 70
  because: '{column.distinct} strings of one pattern fill {column.present} cells, as serial numbers do.'
  source: ours
- id: role-ordered-words
  when: {column.ordered_words: true}
  then: {column.role: ordinal}
  priority: 66
  because: Its {column.distinct} levels are words or ranges with a known order.
  source: ours
- id: role-tags
  when: {column.listing: tags}
  then: {column.role: nominal}
  priority: 65
  because: The cells are lists of tags.
  source: ours
- id: role-number-lists
  when:
    column.listing: numbers
    column.number_share: {known: false}
    not:
      any:
      - {request.portable: true}
      - {request.exportable: true}
      - column.name_hint: [key, code]
  then: {column.role: numeric}
  priority: 63
  because: The cells are lists of numbers.
  source: ours
- id: role-padded-codes
  when: {column.zero_padded: true, column.bare_digits: true, column.tally: false}
  then: {column.role: nominal}
  priority: 64
  because: Leading zeros mark the {column.distinct} values as codes, not amounts.
  source: ours
- id: role-named-codes
  when:
    column.name_hint: [key, code]
    column.whole: true
    column.storage: [number, text, category]
    not:
      column.distinct: {gt: $few_levels}
      any:
      - {column.tally: true}
      - column.loose_name: true
        column.density: {ge: 0.5}
        column.min: {gt: 1}
    any:
    - column.rows_per_level: {ge: $repeated_code}
    - {column.bare_digits: true}
  then: {column.role: nominal}
  priority: 62
  because: The name suggests a code, and the {column.distinct} values are whole numbers.
  source: ours
- id: role-digit-strings
  when:
    column.bare_digits: true
    not: {column.name_hint: amount}
    any:
    - {column.storage: category}
    - column.distinct: {le: $few_levels}
      column.rows_per_level: {ge: 2}
    - column.width: {ge: 5}
      column.rows_per_level: {ge: $repeated_code}
      column.tally: false
  then: {column.role: nominal}
  priority: 60
  because: The cells are strings that repeat {column.distinct} whole numbers, as codes do.
  source: ours
- id: role-numbers
  when:
    column.number_share: {ge: $parsed_share}
  then: {column.role: numeric}
  priority: 50
  because: '{column.number_share:%} of the cells are numbers.'
  source: ours
- id: role-dates-with-a-marker
  when:
    column.date_share: {gt: 0}
    column.min: {known: false}
    column.stray_levels: {le: 2}
    column.distinct: {gt: $few_levels}
  then: {column.role: datetime}
  priority: 49
  because: Of {column.distinct} distinct values only {column.stray_levels} are not dates; those mark gaps.
  source: ours
- id: role-numbers-with-a-marker
  when:
    column.min: {known: true}
    column.stray_levels: {le: 2}
    column.distinct: {gt: $few_levels}
  then: {column.role: numeric}
  priority: 48
  because: Of {column.distinct} distinct values only {column.stray_levels} are not numbers; those mark gaps.
  source: ours
- id: role-free-text
  when:
    column.present: {ge: $enough_rows}
    any:
    - column.distinct_share: {ge: $unique_share}
    - column.distinct_share: {gt: 0.5}
      column.words: {ge: $sentence_words}
  then: {column.role: text}
  priority: 40
  because: There are {column.distinct} different texts in {column.present} rows, of {column.words} words on average.
  source: ours
- id: role-levels
  then: {column.role: nominal}
  priority: 10
  because: The values are {column.distinct} labels with no known order.
  source: ours
- id: task-of-classifier
  when: {model.kind: classifier}
  then: {task.kind: classification}
  priority: 80
  because: '{model.name} is a classifier.'
  source: ours
- id: task-of-regressor
  when: {model.kind: regressor}
  then: {task.kind: regression}
  priority: 80
  because: '{model.name} is a regressor.'
  source: ours
- id: task-of-quantity
  when:
    target.number_share: {ge: $parsed_share}
    not: {target.storage: category}
    any:
    - {target.whole: false}
    - target.distinct: {gt: $few_classes}
  then: {task.kind: regression}
  priority: 50
  because: The target is a quantity with {target.distinct} distinct values.
  source: ours
- id: task-of-classes
  then: {task.kind: classification}
  priority: 10
  because: The target has {target.distinct} classes.
  source: ours
- id: target-never-varies
  when:
    target.distinct: {lt: 2}
  then:
    finding: {kind: target, severity: error}
  priority: 89
  because: the target has only one class or value in its {table.rows} sample(s), so there is nothing to learn
  source: ours
- id: task-contradicts-model
  when:
    any:
    - {task.kind: regression, model.kind: classifier}
    - {task.kind: classification, model.kind: regressor}
  then:
    finding: {kind: task, severity: error}
  priority: 88
  because: the task is {task.kind}, but {model.name} is a {model.kind}
  source: ours
- id: target-is-no-quantity
  when:
    task.kind: regression
    not:
      target.number_share: {ge: 0.5}
  then:
    finding: {kind: target, severity: error}
  priority: 87
  because: regression needs a numeric target, and only {target.number_share:%} of its cells are numbers
  source: ours
- id: target-is-no-classes
  when: {task.kind: classification, target.storage: number, target.whole: false}
  then:
    finding: {kind: target, severity: error}
  priority: 87
  because: classification needs classes, and the target is continuous, with {target.distinct} distinct values; use a regressor,
    or pass the classes as strings
  source: ours
- id: nothing-to-learn-from
  when: {table.used_columns: 0}
  then:
    finding: {kind: table, severity: error}
  priority: 86
  because: every column is constant or an identifier, so there is nothing to learn from; declare a role to keep one
  source: ours
- id: sparse-and-negative
  when:
    table.sparse: true
    model.accepts_sparse: true
    model.accepts_negative: false
    column.role: [numeric, ordinal, binary]
    not:
      column.min: {ge: 0}
  then:
    finding: {kind: table, severity: error}
  priority: 85
  because: '{model.name} refuses negative values such as {column.min}, and shifting them would make the table dense'
  source: ours
- id: role-without-readings
  when:
    column.distinct: {gt: 0}
    any:
    - column.role: numeric
      column.number_share: 0
      column.declared_order: false
      not: {column.ordered_words: true}
    - column.role: datetime
      not:
        any:
        - column.date_share: {gt: 0}
        - {column.compact_dates: true}
    - column.role: binary
      column.distinct: {gt: 2}
  then:
    finding: {kind: role, severity: error}
  priority: 84
  because: its {column.distinct} distinct values cannot be read as {column.role}
  source: ours
- id: levels-never-occur
  when:
    column.role: [numeric, ordinal]
    column.declared_order: true
    column.distinct: {gt: 0}
    column.min: {known: false}
  then:
    finding: {kind: role, severity: error}
  priority: 83
  because: none of its {column.distinct} levels is among those that were declared
  source: ours
facts:
  column.fragile: {meaning: 'The column''s unit or offset would make a model lose its variation, or overflow, unless it is
      rescaled.'}
  column.tally: {meaning: 'The numbers start at zero and trail off to the right, as amounts do and codes do not.'}
  column.serial: {meaning: The cells are unique strings of one pattern.}
