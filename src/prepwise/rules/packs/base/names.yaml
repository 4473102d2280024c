format: 1
description: Hints from the English words in a column's name.

rules:
  - id: name-is-blank
    when: {column.name: {words: ""}, not: {column.name: {like: "*[! #]*"}}}
    then: {column.name_hint: key}
    priority: 70
    because: An exported index has no name.
    source: ours
    examples:
      - {given: {column.name: "#"}, fires: true}
      - {given: {column.name: "2020"}, fires: false}

  - id: name-of-a-measure
    when:
      column.name: {words: "* index|key"}
      not:
        column.name:
          words:
            - index|key
            - row|record|case|customer|account|order|invoice|ticket|patient|serial|sample|phone|member *
    then: {column.name_hint: none}
    priority: 60
    because: A body mass index is not a key, so index and key match only alone or after a record type.
    source: ours
    examples:
      - {given: {column.name: body_mass_index}, fires: true}
      - {given: {column.name: row_index}, fires: false}

  - id: name-of-a-key
    when:
      column.name:
        words:
          - "* id|ids|uuid|guid|key|pk|index|idx|rowid|rownum|rownames|unnamed|serial|ssn|iban|imei|isbn|mrn"
          - id *
          - no|row|record
          - "* row|record|case|customer|account|order|invoice|ticket|patient|serial|sample|phone|member
            no|nr|number|num"
    then: {column.name_hint: key}
    priority: 50
    because: The name suggests a key.
    source: ours
    examples:
      - {given: {column.name: customerID}, fires: true}
      - {given: {column.name: paid}, fires: false}

  - id: name-of-an-amount
    when:
      column.name:
        words:
          - "* count|counts|n|num|total|sum|amount|qty|quantity|rate|score|size|mean|avg|per|price|pct|percent|share|ratio *"
          - "* age|years|months|weeks|days|hours|minutes|mins|seconds|secs|duration|distance|tenure *"
          - no|nr|number *
    then: {column.name_hint: amount}
    priority: 40
    because: The name suggests an amount.
    source: ours
    examples:
      - {given: {column.name: price_code}, fires: true}
      - {given: {column.name: zip_code}, fires: false}

  - id: name-of-a-code
    when: {column.name: {words: "* code|codes|zip|zipcode|postal|postcode|fips|sku"}}
    then: {column.name_hint: code}
    priority: 30
    because: The name suggests a code.
    source: ours
    examples:
      - {given: {column.name: Zip Code}, fires: true}
      - {given: {column.name: code_length}, fires: false}

  - id: name-of-a-kind
    when:
      column.name:
        words:
          - "* type|kind|category|cat|class|subclass|status|channel|brand|vendor|browser|color|colour"
          - "* region|district|state|country|county|city|department|dept|branch|store|shop|site|station"
          - "* occupation|job|race|ethnicity|religion|marital|origin"
      # In time_on_site, the last word is not what the column holds.
      not: {column.name: {words: "* on|in|at|to|since|from|with|until|within *"}}
    then: {column.name_hint: code}
    priority: 25
    because: The name ends in a word for a category, so its numbers would only be codes.
    source: ours
    examples:
      - {given: {column.name: home_region}, fires: true}
      - {given: {column.name: time_on_site}, fires: false}

  - id: name-of-a-date
    when:
      column.name:
        words:
          - "* date|dt|day|dob|timestamp|ts|time|datetime|epoch|unix|unixtime|utc|created|updated|modified *"
          - "* at|on"
    then: {column.name_hint: date}
    priority: 20
    because: The name suggests a date.
    source: ours
    examples:
      - {given: {column.name: shipped_at}, fires: true}
      - {given: {column.name: update}, fires: false}

  - id: name-of-a-coordinate
    when:
      column.name:
        words: ["* lat|lon|lng|long", "lat|lon|lng *", "* latitude|lattitude|longitude|longtitude *"]
    then: {column.name_hint: coordinate}
    priority: 15
    because: The name suggests a latitude or a longitude.
    source: ours
    examples:
      - {given: {column.name: pickup_lat}, fires: true}
      - {given: {column.name: latency}, fires: false}
