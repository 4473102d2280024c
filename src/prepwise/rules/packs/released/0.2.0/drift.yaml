# The rules of release 0.2.0. Packs pin them by that name, so what they decide never changes.
extends: base@0.2.0
copy_of: drift
format: 1
thresholds:
  significance: {value: 0.001, meaning: The p-value under which a change is not put down to chance., source: ours}
  gaps_rise: {value: 0.05, meaning: Rise in the share of gaps that draws a warning., source: ours}
  gaps_fall: {value: -0.1, meaning: Fall in the share of gaps that draws a warning., source: ours}
  outside_share: {value: 0.02, meaning: Share of numbers outside the training range that draws a warning., source: ours}
  unseen_share: {value: 0.02, meaning: Excess share of unseen levels that draws a warning., source: ours}
  shift: {value: 0.1, meaning: Change in the share of a range or of some levels that draws a warning., source: ours}
facts:
  column.moves_with_time: {type: bool, meaning: The column counts time and has moved later.}
rules:
- id: later-than-training
  when:
    column.drift_direction: higher
    any:
    - {column.drift_counts_time: true}
    - {column.is_time: true}
  then: {column.moves_with_time: true}
  because: New rows come later than the training rows.
  source: ours
- id: more-gaps
  when:
    column.drift_gaps_change: {ge: $gaps_rise}
    column.drift_gaps_p: {lt: $significance}
  then:
    finding: {kind: gaps, severity: warning}
  priority: 80
  because: '{column.drift_gaps_after:%} of its cells are missing or do not read, against {column.drift_gaps_before:%} in training.
    Has its source or its format changed?'
  source: ours
- id: fewer-gaps
  when:
    column.drift_gaps_change: {le: $gaps_fall}
    column.drift_gaps_p: {lt: $significance}
  then:
    finding: {kind: gaps, severity: warning}
  priority: 75
  because: '{column.drift_gaps_after:%} of its cells are missing, against {column.drift_gaps_before:%} in training. Are gaps
    now filled before they reach the pipeline?'
  source: ours
- id: unseen-levels
  when:
    column.drift_unseen_excess: {ge: $unseen_share}
    column.drift_unseen_p: {lt: $significance}
  then:
    finding: {kind: levels, severity: warning}
  priority: 70
  because: '{column.drift_unseen:%} of its cells hold levels that training did not have. Are they new, or renamed?'
  source: ours
- id: outside-range
  when:
    column.drift_outside: {ge: $outside_share}
    column.drift_outside_p: {lt: $significance}
    column.moves_with_time: false
  then:
    finding: {kind: range, severity: warning}
  priority: 60
  because: '{column.drift_outside:%} of its numbers lie outside the training range. Has its unit changed?'
  source: ours
- id: values-shifted
  when:
    column.drift_reading: [numbers, dates, signs]
    column.drift_shift: {ge: $shift}
    column.drift_shift_p: {lt: $significance}
    column.moves_with_time: false
  then:
    finding: {kind: shift, severity: warning}
  priority: 50
  because: Its values are {column.drift_direction} than in training; {column.drift_shift:%} of the rows have moved.
  source: ours
- id: levels-shifted
  when:
    column.drift_reading: levels
    column.drift_shift: {ge: $shift}
    column.drift_shift_p: {lt: $significance}
  then:
    finding: {kind: shift, severity: warning}
  priority: 50
  because: The mix of its levels is not that of training; {column.drift_shift:%} of the rows have moved.
  source: ours
- id: lengths-shifted
  when:
    column.drift_reading: lengths
    column.drift_shift: {ge: $shift}
    column.drift_shift_p: {lt: $significance}
  then:
    finding: {kind: shift, severity: warning}
  priority: 50
  because: The lengths of its texts are {column.drift_direction} than in training; {column.drift_shift:%} of the rows have
    moved.
  source: ours
- id: time-moves-on
  when:
    column.moves_with_time: true
    column.drift_shift: {ge: $shift}
    column.drift_shift_p: {lt: $significance}
  then:
    finding: {kind: later, severity: note}
  priority: 10
  because: Its values come later than in training, as those of new rows do. The model knows nothing of this period.
  source: ours
