format: 1
description: Changes between the training rows and new ones. A change must be both large and statistically significant.

thresholds:
  significance: {value: 0.001, source: ours, meaning: The p-value below which a change is significant.}
  gaps_rise: {value: 0.05, source: ours, meaning: Increase in the missing fraction that emits a warning.}
  gaps_fall: {value: -0.1, source: ours, meaning: Decrease in the missing fraction that emits a warning.}
  outside_share: {value: 0.02, source: ours, meaning: Fraction of numbers outside the training range that emits a warning.}
  unseen_share: {value: 0.02, source: ours, meaning: Excess fraction of unseen categories that emits a warning.}
  shift: {value: 0.1, source: ours, meaning: Change in the frequency of a range or a set of categories that emits a warning.}
  bin_ratio: {value: 0.25, source: ours, meaning: Ratio of the smaller to the larger frequency of one category or range that emits a warning.}
  bin_change: {value: 0.02, source: ours, meaning: The least difference of those two frequencies.}

facts:
  column.moves_with_time: {type: bool, meaning: The column measures time and has shifted to later values or is a calendar part.}

rules:
  - id: later-than-training
    when:
      column.drift_direction: higher
      any: [{column.drift_counts_time: true}, {column.is_time: true}]
    then: {column.moves_with_time: true}
    because: New rows come later than the training rows.
    source: ours
    examples:
      - {given: {column.drift_counts_time: true, column.drift_direction: higher}, fires: true}
      - {given: {column.drift_counts_time: true, column.drift_direction: lower}, fires: false}

  - id: calendar-part-moves
    when: {column.drift_calendar_part: true}
    then: {column.moves_with_time: true}
    because: A calendar part of a date, such as its month, depends on the period that the rows cover.
    source: ours
    examples:
      - {given: {column.drift_calendar_part: true}, fires: true}
      - {given: {column.drift_calendar_part: false}, fires: false}

  - id: more-gaps
    when: {column.drift_gaps_change: {ge: $gaps_rise}, column.drift_gaps_p: {lt: $significance}}
    then: {finding: {kind: gaps, severity: warning}}
    priority: 80
    because: >-
      {column.drift_gaps_after:%} of its values are missing or unparseable, against {column.drift_gaps_before:%} in
      training. Has its source or its format changed?
    source: ours
    examples:
      - {given: {column.drift_gaps_change: 0.3, column.drift_gaps_p: 0}, fires: true}
      - {given: {column.drift_gaps_change: 0.3, column.drift_gaps_p: 0.2}, fires: false}

  - id: fewer-gaps
    when: {column.drift_gaps_change: {le: $gaps_fall}, column.drift_gaps_p: {lt: $significance}}
    then: {finding: {kind: gaps, severity: warning}}
    priority: 75
    because: >-
      {column.drift_gaps_after:%} of its values are missing, against {column.drift_gaps_before:%} in training. Are
      missing values now imputed before they reach the pipeline?
    source: ours
    examples:
      - {given: {column.drift_gaps_change: -0.3, column.drift_gaps_p: 0}, fires: true}
      - {given: {column.drift_gaps_change: -0.02, column.drift_gaps_p: 0}, fires: false}

  - id: unseen-levels
    when:
      column.drift_unseen_excess: {ge: $unseen_share}
      column.drift_unseen_p: {lt: $significance}
      not: {column.drift_calendar_part: true}
    then: {finding: {kind: levels, severity: warning}}
    priority: 70
    because: "{column.drift_unseen:%} of its values are categories unseen in training. Are they new, or renamed?"
    source: ours
    examples:
      - {given: {column.drift_unseen_excess: 0.2, column.drift_unseen_p: 0}, fires: true}
      - {given: {column.drift_unseen_excess: 0.001, column.drift_unseen_p: 0}, fires: false}

  - id: outside-range
    when:
      column.drift_outside: {ge: $outside_share}
      column.drift_outside_p: {lt: $significance}
      column.moves_with_time: false
    then: {finding: {kind: range, severity: warning}}
    priority: 60
    because: "{column.drift_outside:%} of its numbers lie outside the training range. Has its unit changed?"
    source: ours
    examples:
      - {given: {column.drift_outside: 0.5, column.drift_outside_p: 0, column.moves_with_time: false}, fires: true}
      - {given: {column.drift_outside: 0.5, column.drift_outside_p: 0, column.moves_with_time: true}, fires: false}

  - id: values-shifted
    when:
      column.drift_reading: [numbers, dates, signs]
      column.drift_shift: {ge: $shift}
      column.drift_shift_p: {lt: $significance}
      column.moves_with_time: false
    then: {finding: {kind: shift, severity: warning}}
    priority: 50
    because: Its values are {column.drift_direction} than in training; {column.drift_shift:%} of the rows have moved.
    source: ours
    examples:
      - given: {column.drift_reading: numbers, column.drift_shift: 0.3, column.drift_shift_p: 0, column.moves_with_time: false}
        fires: true
      - given: {column.drift_reading: numbers, column.drift_shift: 0.03, column.drift_shift_p: 0, column.moves_with_time: false}
        fires: false

  - id: levels-shifted
    when:
      column.drift_reading: levels
      column.drift_shift: {ge: $shift}
      column.drift_shift_p: {lt: $significance}
      not: {column.drift_calendar_part: true}
    then: {finding: {kind: shift, severity: warning}}
    priority: 50
    because: The distribution of its categories differs from training; {column.drift_shift:%} of the rows have moved.
    source: ours
    examples:
      - {given: {column.drift_reading: levels, column.drift_shift: 0.3, column.drift_shift_p: 0}, fires: true}
      - {given: {column.drift_reading: levels, column.drift_shift: 0.3, column.drift_shift_p: 0.1}, fires: false}

  - id: frequency-multiplied
    when:
      column.drift_bin_ratio: {le: $bin_ratio}
      column.drift_bin_change: {ge: $bin_change}
      column.drift_bin_p: {lt: $significance}
      column.drift_shift: {lt: $shift}
      column.moves_with_time: false
    then: {finding: {kind: shift, severity: warning}}
    priority: 45
    because: >-
      A category or range that held {column.drift_bin_before:%} of its values in training now holds
      {column.drift_bin_after:%}.
    source: ours
    examples:
      - given: {column.drift_bin_ratio: 0, column.drift_bin_change: 0.08, column.drift_bin_p: 0, column.drift_shift: 0.08, column.moves_with_time: false}
        fires: true
      - given: {column.drift_bin_ratio: 0.8, column.drift_bin_change: 0.08, column.drift_bin_p: 0, column.drift_shift: 0.08, column.moves_with_time: false}
        fires: false

  - id: lengths-shifted
    when: {column.drift_reading: lengths, column.drift_shift: {ge: $shift}, column.drift_shift_p: {lt: $significance}}
    then: {finding: {kind: shift, severity: warning}}
    priority: 50
    because: >-
      The lengths of its texts are {column.drift_direction} than in training; {column.drift_shift:%} of the rows
      have moved.
    source: ours
    examples:
      - {given: {column.drift_reading: lengths, column.drift_shift: 0.3, column.drift_shift_p: 0}, fires: true}
      - {given: {column.drift_reading: lengths, column.drift_shift: 0.3, column.drift_shift_p: 0.1}, fires: false}

  - id: time-moves-on
    when: {column.moves_with_time: true, column.drift_shift: {ge: $shift}, column.drift_shift_p: {lt: $significance}}
    then: {finding: {kind: later, severity: note}}
    priority: 10
    because: Its values follow the time of the rows, so new rows are expected to differ from the training period.
    source: ours
    examples:
      - {given: {column.moves_with_time: true, column.drift_shift: 1, column.drift_shift_p: 0}, fires: true}
      - {given: {column.moves_with_time: false, column.drift_shift: 1, column.drift_shift_p: 0}, fires: false}
