format: 1
description: Candidate aggregates and time windows for related tables. The fit keeps those that predict the target.

thresholds:
  short_history: {value: 30, source: ours, meaning: Median days of history below which windows are minutes to days.}
  snapshot_times: {value: 50, source: ours, meaning: Distinct dates up to which the rows are periodic snapshots.}

facts:
  column.related_mixing:
    meaning: A feature of this related table may combine several columns.

rules:
  - id: related-mixing
    when: {column.relation_part: key, request.interpretable: false, model.accepts_negative: true}
    then: {column.related_mixing: true}
    priority: 40
    purpose: guard
    because: Features may combine several columns, and {model.name} accepts negative values.
    source: ours
    examples:
      - {given: {column.relation_part: key, request.interpretable: false, model.accepts_negative: true}, fires: true}
      - {given: {column.relation_part: key, request.interpretable: true, model.accepts_negative: true}, fires: false}

  - id: related-windows
    when: {column.relation_part: key, column.aggregated: true}
    then: {derive: {aggregate_rows: {windows: [1h, 6h, 1D, 7D, 30D, 90D, 365D, 1095D], last: [1, 3, 10, 30]}}}
    priority: 71
    because: >-
      A main row sees {column.rows_per_key} related rows on average. In a history, recent rows usually say more than old
      ones, so the fit also tries trailing windows and the latest rows.
    source: ours
    examples:
      - {given: {column.relation_part: key, column.aggregated: true}, fires: true}
      - {given: {column.relation_part: key, column.relation: lookup}, fires: false}

  - id: related-comparisons
    when: {column.related_mixing: true, column.aggregated: true}
    then:
      derive:
        aggregate_rows:
          windows: [1h, 6h, 1D, 7D, 30D, 90D, 365D, 1095D]
          last: [1, 3, 10, 30]
          periods: [hour, weekday, month]
          same_columns: 3
          mix_columns: true
    priority: 72
    because: >-
      A main row sees {column.rows_per_key} related rows on average. The fit tries all of them, those that share a
      category with the main row and, in a history, trailing windows and the latest rows.
    source: ours
    examples:
      - {given: {column.related_mixing: true, column.aggregated: true}, fires: true}
      - {given: {column.related_mixing: false, column.aggregated: true}, fires: false}

  - id: related-short-windows
    when: {column.related_mixing: true, column.history_length: {lt: $short_history}}
    then:
      derive:
        aggregate_rows:
          windows: [1min, 10min, 1h, 6h, 1D, 3D, 7D, 14D, 30D, 90D]
          last: [1, 3, 10, 30]
          periods: [hour, weekday]
          same_columns: 3
          mix_columns: true
    priority: 73
    because: >-
      A main row's history typically goes back {column.history_length} days, so the fit tries short trailing windows,
      the latest rows, and those that share a category with the main row.
    source: ours
    examples:
      - {given: {column.related_mixing: true, column.history_length: 3}, fires: true}
      - {given: {column.related_mixing: true, column.history_length: 300}, fires: false}

  - id: related-recency
    when: {column.relation_part: time, column.aggregated: true}
    then: {derive: {aggregate: {statistics: [time_since_last, time_since_first, rate]}}}
    priority: 71
    because: The recency, the age and the frequency of a history often predict what comes next.
    source: ours
    examples:
      - {given: {column.relation_part: time, column.aggregated: true}, fires: true}
      - {given: {column.relation_part: value, column.aggregated: true}, fires: false}

  - id: related-statistics
    when: {column.relation_part: value, column.aggregated: true}
    then:
      derive:
        aggregate:
          statistics: [mean, sum, std, min, max, distinct, fraction, count, time_since_last]
    priority: 71
    because: >-
      A main row sees {column.rows_per_key} of its values on average. The fit tries their level, total, spread and
      extremes, or the mix of their categories, and keeps what predicts the target.
    source: ours
    examples:
      - {given: {column.relation_part: value, column.aggregated: true}, fires: true}
      - {given: {column.relation_part: value, column.relation: lookup}, fires: false}

  - id: related-many-categories
    when: {column.relation_part: value, column.relation: one_to_many, column.role: nominal}
    then: {derive: {aggregate: {statistics: [distinct, fraction, sum], max_categories: 40, min_category_fraction: 0.001}}}
    priority: 72
    because: The table has no time, so its information is in which of the {column.distinct} categories a key has.
    source: ours
    examples:
      - {given: {column.relation_part: value, column.relation: one_to_many, column.role: nominal}, fires: true}
      - {given: {column.relation_part: value, column.relation: history, column.role: nominal}, fires: false}

  - id: history-replaces-trend
    when:
      table.has_history: true
      column.role: datetime
      column.distinct: {gt: $snapshot_times}
      column.relation: {known: false}
      model.learns_by: splits
    then: {parse: {date: {parts: [weekday, hour], seasonal_parts: [month]}}}
    priority: 58
    because: >-
      Recent history gives the current level. With the elapsed time too, {model.name} would memorize past episodes and
      apply the last one to all later rows.
    source: ours
    examples:
      - {given: {table.has_history: true, column.role: datetime, column.distinct: 900, model.family: boosting}, fires: true}
      - {given: {table.has_history: true, column.role: datetime, column.distinct: 12, model.family: boosting}, fires: false}

  - id: drop-history-key
    when: {column.joins: history, column.role: nominal, column.distinct: {gt: $many_levels}}
    then: {parse: drop}
    priority: 45
    because: Its history describes each of the {column.distinct} keys better than their identity does.
    source: ours
    examples:
      - {given: {column.joins: history, column.role: nominal, column.distinct: 900}, fires: true}
      - {given: {column.joins: history, column.role: nominal, column.distinct: 3}, fires: false}
