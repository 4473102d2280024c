format: 1
description: Derived columns that a model cannot construct from the inputs. Most are only candidates, which fit screens.

thresholds:
  scout_rows: {value: 2000, source: ours, meaning: Rows from which screening on held-out rows can identify useful derived columns.}
  counted_rows: {value: 50, source: ours, meaning: Rows per category below which frequency encoding is informative.}
  worded_levels: {value: 100, source: ours, meaning: Categories above which their words also get a supervised text encoding.}
  level_words: {value: 1.3, source: ours, meaning: Mean words per category above which that text encoding applies.}

facts:
  column.coordinate:
    type: bool
    default: false
    meaning: The column looks like a latitude or a longitude.

rules:
  - id: coordinate
    when:
      column.role: numeric
      column.whole: false
      column.magnitude: {le: 360}
      column.name_hint: coordinate
    then: {column.coordinate: true}
    priority: 40
    purpose: guard
    because: Its name and its magnitude, up to {column.magnitude}, suggest a latitude or a longitude.
    source: ours
    examples:
      - {given: {column.role: numeric, column.name_hint: coordinate, column.whole: false, column.magnitude: 41}, fires: true}
      - {given: {column.role: numeric, column.name_hint: none, column.whole: false, column.magnitude: 41}, fires: false}

  - id: map-features
    when: {column.coordinate: true, model.learns_by: splits}
    then: {derive: places}
    priority: 55
    purpose: accuracy
    because: >-
      {model.name} makes only axis-aligned splits on coordinates, so each location gets the mean target of its
      neighbourhood.
    source: ours
    examples:
      - {given: {column.coordinate: true, model.family: boosting}, fires: true}
      - {given: {column.coordinate: false, model.family: boosting}, fires: false}

  - id: map-means
    when: {column.coordinate: true, model.learns_by: [weights, neighbours, kernel, network, independence]}
    then: {derive: {places: {diagonals: false}}}
    priority: 55
    purpose: accuracy
    because: >-
      {model.name} cannot fit fine geographic variation, so each location gets the mean target of its neighbourhood.
    source: ours
    examples:
      - {given: {column.coordinate: true, model.family: knn}, fires: true}
      - {given: {column.coordinate: true, model.family: boosting}, fires: false}

  - id: date-spans
    when: {column.role: datetime, table.date_columns: {ge: 2}, not: {model.learns_by: other}}
    then: {derive: spans}
    priority: 50
    purpose: accuracy
    because: The difference between two of the {table.date_columns} dates is often more informative than either date.
    source: ours
    examples:
      - {given: {column.role: datetime, table.date_columns: 2, model.family: boosting}, fires: true}
      - {given: {column.role: datetime, table.date_columns: 1, model.family: boosting}, fires: false}

  - id: combine-numbers
    when: {column.role: [numeric, ordinal], model.family: boosting, table.rows: {ge: $scout_rows}}
    then: {derive: [ratios, crosses, group_gaps]}
    priority: 50
    purpose: accuracy
    because: &combine >-
      {model.name} uses one column in each split, so the fit tries combinations of columns, and keeps those that improve
      the score on held-out rows.
    source: ours
    examples:
      - {given: {column.role: numeric, model.family: boosting, table.rows: 9000}, fires: true}
      - {given: {column.role: numeric, model.family: boosting, table.rows: 900}, fires: false}

  - id: combine-flags
    when: {column.role: binary, model.family: boosting, table.rows: {ge: $scout_rows}}
    then: {derive: crosses}
    priority: 50
    purpose: accuracy
    because: *combine
    source: ours
    examples:
      - {given: {column.role: binary, model.family: boosting, table.rows: 9000}, fires: true}
      - {given: {column.role: binary, model.family: knn, table.rows: 9000}, fires: false}

  - id: combine-levels
    when: {column.role: nominal, model.family: boosting, table.rows: {ge: $scout_rows}}
    then: {derive: [{counts: {max_level_rows: $counted_rows, evidence: $level_evidence}}, crosses, group_gaps]}
    priority: 50
    purpose: accuracy
    because: *combine
    source: ours
    examples:
      - {given: {column.role: nominal, model.family: boosting, table.rows: 9000}, fires: true}
      - {given: {column.role: nominal, model.family: knn, table.rows: 9000}, fires: false}

  - id: score-words-of-levels
    when:
      column.role: nominal
      column.distinct: {gt: $worded_levels}
      column.words: {gt: $level_words}
      model.family: boosting
      table.rows: {ge: $scout_rows}
    then: {derive: [wording, {counts: {max_level_rows: $counted_rows, evidence: $level_evidence}}, crosses, group_gaps]}
    priority: 51
    purpose: accuracy
    because: >-
      The {column.distinct} categories have several words, which rare categories may share with common ones. So the fit
      adds a supervised text encoding, and also tries combinations with other columns.
    source: ours
    examples:
      - given: {column.role: nominal, column.distinct: 900, column.words: 3, model.family: boosting, table.rows: 9000}
        fires: true
      - given: {column.role: nominal, column.distinct: 900, column.words: 1, model.family: boosting, table.rows: 9000}
        fires: false
