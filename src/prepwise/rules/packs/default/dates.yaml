format: 1
description: Calendar parts of dates. The fit extracts a seasonal part only if the training dates cover enough cycles.

rules:
  - id: linear-seasons
    when: {column.role: datetime, model.learns_by: weights, not: {request.portable: true}}
    then: {parse: {date: {parts: [time], seasonal_parts: [month, weekday, hour, day, day_of_year]}}}
    priority: 50
    purpose: accuracy
    because: >-
      {model.name} would mistake part of a trend for a season, so a date becomes the time elapsed and only those
      calendar parts that repeat in training.
    source: ours
    examples:
      - {given: {column.role: datetime, model.is_linear: true}, fires: true}
      - {given: {column.role: datetime, model.family: forest}, fires: false}

  - id: tree-seasons
    when: {column.role: datetime, model.family: boosting, not: {request.portable: true}}
    then: {parse: {date: {seasonal_parts: [day, day_of_year, week]}}}
    priority: 50
    purpose: accuracy
    because: >-
      {model.name} cannot derive a payday or a holiday from the time elapsed, so a date also gives the day of the month,
      the day of the year and the week, where those repeat in training.
    source: ours
    examples:
      - {given: {column.role: datetime, model.family: boosting}, fires: true}
      - {given: {column.role: datetime, model.family: forest}, fires: false}

  - id: deep-tree-seasons
    when: {column.role: datetime, model.family: [tree, forest], not: {request.portable: true}}
    then: {parse: {date: {seasonal_parts: [day]}}}
    priority: 50
    purpose: accuracy
    because: >-
      {model.name} cannot derive a payday from the time elapsed, so a date also gives the day of the month. With the day
      of the year, its deep trees would memorize past episodes.
    source: ours
    examples:
      - {given: {column.role: datetime, model.family: forest}, fires: true}
      - {given: {column.role: datetime, model.family: boosting}, fires: false}
