# One team's rules, on top of the company's.
extends: company.yaml

thresholds:
  mostly_empty: {value: 0.6, meaning: Share of gaps past which the feed of a column is not trusted.}

rules:
  - id: drop-mostly-empty
    when: {column.missing_share: {gt: $mostly_empty}}
    then: {parse: drop}
    priority: 400
    because: "{column.missing_share:%} of the cells are missing."
    owner: churn team
