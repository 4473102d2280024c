# The rules of release 0.2.0. Packs pin them by that name, so what they decide never changes.
extends: base@0.2.0
copy_of: default
format: 1
thresholds:
  spline_rows: {value: 30, meaning: Rows a column from which splines on every column do more good than harm., source: ours}
  few_levels: {value: 12, meaning: Levels up to which a booster's own categories need no help., source: ours}
  large_level: {value: 200, meaning: Rows a level from which a booster's own categories can split on it., source: ours}
  level_evidence: {value: 2.0, meaning: 'Standard errors by which a column of many levels must predict held-out rows, or be
      left out.', source: ours}
  category_evidence: {value: 3.0, meaning: 'The same for LightGBM''s own categories, which overfit a column of noise far more.',
    source: ours}
  scout_rows: {value: 2000, meaning: Rows from which held-out ones can tell a good new column from a bad one., source: ours}
  counted_rows: {value: 50, meaning: Rows a level under which its frequency says something new., source: ours}
  worded_levels: {value: 100, meaning: Levels past which the words in them are scored too., source: ours}
  level_words: {value: 1.3, meaning: Words that the mean level must exceed for that., source: ours}
  many_levels: {value: 30, meaning: Levels past which a column is encoded by the target., source: ours}
  testable_rows: {value: 5, meaning: Rows a level from which held-out rows can show that a column is noise., source: ours}
  level_rows: {value: 10, meaning: Rows that a level needs for a dummy beside the target encoding., source: ours}
  strong_skew: {value: 1.0, meaning: Absolute skewness past which a column is strongly skewed., source: ours}
  gap_rows: {value: 10, meaning: Gaps that a column needs before they get a feature of their own., source: ours}
  far_out: {value: 3.0, meaning: Deviations past which a value is drawn in., source: ours}
rules:
- id: plain-standardize
  when:
    column.role: [numeric, ordinal]
    not: {model.learns_by: splits}
  then: {scale: standardize}
  priority: 20
  because: A z-score puts a column that spans {column.range} on the scale of the others.
  source: Li & Wu 2022, §4.1
  purpose: guard
- id: try-weighted-pieces
  when: {model.learns_by: weights}
  then:
    interact:
    - pieces
    - relevance: {power: 0.25, budget: 6}
  priority: 32
  because: If the {table.rows} rows are noisy, {model.name} does better with weak features shrunk.
  source: ours
  purpose: alternative
- id: try-more-pieces
  when: {model.learns_by: weights}
  then:
    interact:
      pieces: {margin: -6, max_features: 100, knots: 9, scale: 0.5}
  priority: 31
  because: If the {table.rows} rows are clean, {model.name} can use hinges and products on weaker evidence.
  source: ours
  purpose: alternative
- id: try-hinges-only
  when:
    model.learns_by: [weights, neighbours, kernel, network]
  then: {interact: hinges}
  priority: 21
  because: Hinges let {model.name} bend each of the {table.used_columns} columns, and mix none.
  source: ours
  purpose: alternative
- id: try-sharper-metric
  when:
    model.learns_by: [neighbours, kernel]
  then:
    rotate:
      metric: {power: 0.6, caution: 0.5, mixing: 0.9}
  priority: 32
  because: If a few mixtures of the {table.used_columns} columns carry the target, the distance should see little else.
  source: ours
  purpose: alternative
- id: try-weights-only
  when:
    model.learns_by: [neighbours, kernel]
  then:
    rotate:
      relevance: {power: 0.35}
  priority: 31
  because: Weights tell the distance which of the {table.used_columns} columns matter, and mix none.
  source: ours
  purpose: alternative
- id: try-network-metric
  when: {model.learns_by: network}
  then:
    rotate:
      metric: {power: 0.3, caution: 2, budget: 20}
  priority: 32
  because: If the {table.rows} rows are clean, {model.name} learns faster from larger inputs, turned to the target.
  source: ours
  purpose: alternative
- id: try-smaller-inputs
  when: {model.learns_by: network}
  then:
    rotate:
      relevance: {power: 0.4, caution: 1, budget: 1}
  priority: 31
  because: If the {table.rows} rows are noisy, small inputs keep {model.name} close to a linear model.
  source: ours
  purpose: alternative
- id: try-components
  when: {model.learns_by: independence}
  then: {rotate: pca}
  priority: 31
  because: Principal components of the {table.used_columns} columns are uncorrelated, as {model.name} assumes.
  source: ours
  purpose: alternative
- id: try-any-direction
  when: {model.learns_by: splits}
  then:
    rotate:
      directions: {min_share: 0.02, lead: -1, components: 8, cross_fit: true}
  priority: 31
  because: Even a weak linear direction of the {table.used_columns} columns may save {model.name} some splits.
  source: ours
  purpose: alternative
- id: try-effects
  when:
    column.role: nominal
    model.family: [tree, forest]
  then: {encode: effects}
  priority: 6
  because: In general, a tree needs fewer splits once levels are ordered by their mean target. There are {column.distinct}.
  source: ours
  purpose: alternative
- id: portable-splines
  when:
    request.portable: true
    model.learns_by: weights
    column.role: [numeric, ordinal]
    column.distinct: {gt: 10}
    column.skewed: false
    table.rows_per_column: {ge: $spline_rows}
  then: {expand: splines}
  priority: 21
  because: Stock steps cannot pick hinges, but {table.rows} rows can bear a spline for each column.
  source: ours
  purpose: alternative
- id: boosting-keeps-gaps
  when:
    model.family: boosting
    model.accepts_missing: true
    column.role: [numeric, ordinal, binary, datetime]
  then: {impute: none}
  priority: 14
  because: '{model.name} learns which way to send a missing value, so gaps stay gaps.'
  source: ours
  purpose: accuracy
- id: boosting-effects
  when: {column.role: nominal, model.family: boosting}
  then:
    encode:
      effects: {folds: 10, evidence: $level_evidence, free_levels: $few_levels}
  priority: 55
  because: In general, a tree needs fewer splits once levels are ordered by their mean target. There are {column.distinct}.
  source: ours
  purpose: accuracy
- id: boosting-own-categories
  when:
    column.role: nominal
    column.distinct: {le: $few_levels}
    column.rows_per_level: {ge: $large_level}
    model.family: boosting
    model.library: {known: true}
  then: {encode: native}
  priority: 58
  because: '{model.name} splits on categories itself, and these {column.distinct} levels have enough rows for that.'
  source: ours
  purpose: accuracy
- id: lightgbm-categories
  when: {column.role: nominal, model.family: boosting, model.library: lightgbm}
  then:
    encode:
    - effects: {folds: 10, evidence: $level_evidence, free_levels: $few_levels}
    - native: {evidence: $category_evidence, free_levels: $few_levels}
  priority: 56
  because: LightGBM splits on categories itself but passes over the rare ones, so the {column.distinct} levels also get their
    mean target.
  source: ours
  purpose: accuracy
- id: catboost-categories
  when: {column.role: nominal, model.family: boosting, model.library: catboost}
  then:
    encode:
      native: {max_levels: 1000000, evidence: $level_evidence, free_levels: $few_levels}
  priority: 56
  because: CatBoost target-encodes and combines categories itself, so it gets all {column.distinct} levels.
  source: ours
  purpose: accuracy
- id: coordinate
  when:
    column.role: numeric
    column.whole: false
    column.magnitude: {le: 360}
    column.name_hint: coordinate
  then: {column.coordinate: true}
  priority: 40
  because: Its name and its size, up to {column.magnitude}, are those of a latitude or a longitude.
  source: ours
  purpose: guard
- id: map-features
  when: {column.coordinate: true, model.learns_by: splits}
  then: {derive: places}
  priority: 55
  because: '{model.name} can only cut a map into boxes, so each place gets the mean target around it.'
  source: ours
  purpose: accuracy
- id: map-means
  when:
    column.coordinate: true
    model.learns_by: [weights, neighbours, kernel, network, independence]
  then:
    derive:
      places: {diagonals: false}
  priority: 55
  because: '{model.name} cannot follow a map in fine detail, so each place gets the mean target around it.'
  source: ours
  purpose: accuracy
- id: date-spans
  when:
    column.role: datetime
    table.date_columns: {ge: 2}
    not: {model.learns_by: other}
  then: {derive: spans}
  priority: 50
  because: The time between two of the {table.date_columns} dates often says more than either date.
  source: ours
  purpose: accuracy
- id: combine-numbers
  when:
    column.role: [numeric, ordinal]
    model.family: boosting
    table.rows: {ge: $scout_rows}
  then:
    derive: [ratios, crosses, group_gaps]
  priority: 50
  because: '{model.name} looks at one column in each split, so the fit tries combinations of columns, and keeps those that
    help on held-out rows.'
  source: ours
  purpose: accuracy
- id: combine-flags
  when:
    column.role: binary
    model.family: boosting
    table.rows: {ge: $scout_rows}
  then: {derive: crosses}
  priority: 50
  because: '{model.name} looks at one column in each split, so the fit tries combinations of columns, and keeps those that
    help on held-out rows.'
  source: ours
  purpose: accuracy
- id: combine-levels
  when:
    column.role: nominal
    model.family: boosting
    table.rows: {ge: $scout_rows}
  then:
    derive:
    - counts: {max_level_rows: $counted_rows, evidence: $level_evidence}
    - crosses
    - group_gaps
  priority: 50
  because: '{model.name} looks at one column in each split, so the fit tries combinations of columns, and keeps those that
    help on held-out rows.'
  source: ours
  purpose: accuracy
- id: score-words-of-levels
  when:
    column.role: nominal
    column.distinct: {gt: $worded_levels}
    column.words: {gt: $level_words}
    model.family: boosting
    table.rows: {ge: $scout_rows}
  then:
    derive:
    - wording
    - counts: {max_level_rows: $counted_rows, evidence: $level_evidence}
    - crosses
    - group_gaps
  priority: 51
  because: The {column.distinct} levels have several words, which rare levels may share with common ones. So the fit scores
    the words, and also tries combinations with other columns.
  source: ours
  purpose: accuracy
- id: many-levels-effects
  when:
    column.role: nominal
    column.distinct: {gt: $many_levels}
    not: {model.family: discriminant, model.is_linear: false}
  then:
    encode:
    - effects
    - dummies: {max_levels: $many_levels, min_rows: $level_rows}
  priority: 50
  because: One feature for each of {column.distinct} levels would rest on few rows, so every level gets its mean target, and
    only the common ones get a feature of their own.
  source: ours
- id: many-levels-need-signal
  when:
    column.role: nominal
    column.distinct: {gt: $many_levels}
    column.rows_per_level: {ge: $testable_rows}
    column.listing: {known: false}
    not: {model.family: boosting}
  then: {shape: screen}
  priority: 50
  because: With {column.distinct} levels a model can fit noise, so the fit keeps the column only if it predicts held-out rows.
  source: ours
- id: levels-as-effects
  when:
    column.role: nominal
    model.learns_by: [neighbours, independence]
  then:
    encode:
      effects: {standardize: true}
  priority: 55
  because: One-hot encoding would put all {column.distinct} levels equally far apart; by their mean target, alike ones lie
    close.
  source: ours
- id: neighbours-keep-dummies
  when:
    column.role: nominal
    column.distinct: {le: $many_levels}
    model.learns_by: neighbours
  then:
    encode:
    - effects: {standardize: true}
    - dummies
  priority: 56
  because: Two of the {column.distinct} levels may share a mean target and still differ, so they are one-hot encoded too.
  source: ours
- id: text-wording
  when: {column.role: text}
  then: {encode: wording}
  priority: 50
  because: The {column.distinct} strings seldom repeat, so their words are scored against the target.
  source: ours
- id: sparse-maxabs
  when:
    table.sparse: true
    model.accepts_sparse: true
    column.role: [numeric, ordinal, binary]
    not:
      any:
      - {model.learns_by: splits}
      - {model.family: bayes}
  then: {scale: maxabs}
  priority: 60
  because: Dividing by the largest value, {column.magnitude}, scales the column and keeps its zeros.
  source: Notes on scaling under five regressors, max-abs for sparse data
  purpose: guard
- id: trees-no-scaling
  when:
    model.learns_by: splits
    column.role: [numeric, ordinal, binary]
  then: {shape: none, scale: none}
  priority: 12
  because: '{model.name} sees only the order of the {column.distinct} values, so they keep their own unit.'
  source: Notes on scaling under five regressors, random forest and XGBoost do not care
  purpose: guard
- id: svr-always-scaled
  when:
    model.family: svm
    task.kind: regression
    column.role: [numeric, ordinal]
  then: {scale: standardize}
  priority: 40
  because: Unscaled, {model.name} does very badly, and this column spans {column.range}.
  source: Notes on scaling under five regressors, SVR without scaling
  purpose: guard
- id: scaling-moves-penalty
  when:
    model.family: linear
    model.penalty: [l1, l2, both]
    model.tunes_penalty: false
    table.numeric_columns: {gt: 0}
  then: {finding: penalty}
  priority: 40
  because: Scaling changes what the fixed penalty of {model.name}, {model.penalty_strength}, means. If it was chosen for unscaled
    columns, tune it again on the prepared ones.
  source: Notes on scaling under five regressors, Lasso and Ridge at a fixed penalty
  purpose: guard
- id: flag-gaps
  when:
    column.role: [numeric, ordinal, datetime]
    any:
    - column.missing_share: {gt: 0}
    - column.stray_levels: {gt: 0}
      column.ordered_words: false
    not:
      any:
      - {model.learns_by: splits}
      - {model.learns_by: independence, request.interpretable: true}
  then:
    impute:
    - flag_gaps: {min_rows: $gap_rows}
    - median
  priority: 40
  because: Some cells are missing or do not read ({column.missing_share:%} are empty). That may itself say something, so they
    get a flag if training has {$gap_rows} or more such rows.
  source: ours
- id: skewed
  when:
    column.role: [numeric, ordinal]
    column.abs_skewness: {gt: $strong_skew}
  then: {column.skewed: true}
  priority: 40
  because: Its skewness is {column.skewness}, and past {$strong_skew} either way counts as strong.
  source: Li & Wu 2022, §4.1; the threshold is ours
  purpose: guard
- id: skewed-unskew
  when:
    column.skewed: true
    model.learns_by: [neighbours, kernel, network, independence]
  then: {shape: unskew}
  priority: 50
  because: With a skewness of {column.skewness}, most rows would look alike to {model.name} beside a few far ones.
  source: Li & Wu 2022, §4.1, with a logarithm that is free of unit and offset
- id: squash-numbers
  when:
    column.role: [numeric, ordinal, datetime]
    model.learns_by: [neighbours, kernel, network, independence]
  then:
    scale:
      squash: {limit: $far_out}
  priority: 50
  because: '{model.name} feels a column''s scale, so it gets a z-score that no outlier can take over.'
  source: ours
- id: tame-only-wild
  when:
    column.role: [numeric, ordinal, datetime]
    model.learns_by: [weights, other]
  then: {scale: tame}
  priority: 55
  because: '{model.name} may carry a trend past the training range, so the column gets a z-score that stays a straight line,
    except for values far from all others.'
  source: ours
  purpose: guard
- id: flags-zero-one
  when:
    column.role: binary
    column.storage: [number, duration]
    model.accepts_negative: true
    not: {model.learns_by: splits}
  then: {scale: minmax}
  priority: 45
  because: Its two values become 0 and 1, so that their unit does not matter.
  source: ours
  purpose: guard
- id: scale-target
  when:
    task.kind: regression
    model.family: [svm, mlp, gaussian_process]
  then: {transform: standardize}
  priority: 50
  because: The defaults of {model.name} suit a target with a variance of 1, and this one has {target.variance}.
  source: ours
- id: learns-by-weights
  when: {model.is_linear: true}
  then: {model.learns_by: weights}
  priority: 60
  because: '{model.name} adds up weighted features.'
  source: ours
  purpose: guard
- id: learns-by-neighbours
  when: {model.family: knn}
  then: {model.learns_by: neighbours}
  priority: 50
  because: '{model.name} looks up the nearest rows.'
  source: ours
  purpose: guard
- id: learns-by-kernel
  when:
    model.family: [svm, gaussian_process]
    model.is_linear: false
  then: {model.learns_by: kernel}
  priority: 50
  because: '{model.name} compares rows through a kernel.'
  source: ours
  purpose: guard
- id: learns-by-network
  when: {model.family: mlp}
  then: {model.learns_by: network}
  priority: 50
  because: '{model.name} trains a network by gradient steps.'
  source: ours
  purpose: guard
- id: learns-by-independence
  when: {model.family: bayes, model.likelihood: gaussian}
  then: {model.learns_by: independence}
  priority: 50
  because: '{model.name} takes its features to be normal and independent within a class.'
  source: ours
  purpose: guard
- id: learns-by-splits
  when:
    model.family: [tree, forest, boosting]
  then: {model.learns_by: splits}
  priority: 50
  because: '{model.name} splits on one feature at a time.'
  source: ours
  purpose: guard
- id: linear-pieces
  when: {model.learns_by: weights}
  then: {interact: pieces}
  priority: 50
  because: '{model.name} cannot bend or multiply features, so the fit adds the bends and products that explain the {table.rows}
    rows beyond chance.'
  source: ours
- id: smooth-pieces
  when:
    model.learns_by: [neighbours, kernel, network, independence]
  then:
    interact:
      pieces: {scale: 0.5}
  priority: 50
  because: '{model.name} does better when bends and products are spelled out, so the fit adds those that explain the {table.rows}
    rows beyond chance.'
  source: ours
- id: neighbours-metric
  when: {model.learns_by: neighbours}
  then:
    rotate:
      metric: {power: 0.45, caution: 3}
  priority: 50
  because: All {table.used_columns} columns would count alike in the distance, whether they bear on the target or not.
  source: ours
- id: kernel-metric
  when: {model.learns_by: kernel}
  then:
    rotate:
      metric: {power: 0.35, caution: 8, mixing: 0.25}
  priority: 50
  because: All {table.used_columns} columns would count alike in the kernel, whether they bear on the target or not.
  source: ours
- id: network-relevance
  when: {model.learns_by: network}
  then:
    rotate:
      relevance: {power: 0.3, caution: 2, budget: 4}
  priority: 50
  because: Fed {table.used_columns} columns at full scale, {model.name} would soon fit their noise, so the weak ones shrink.
  source: ours
- id: bayes-discriminants
  when: {model.learns_by: independence}
  then: {rotate: discriminants}
  priority: 50
  because: '{model.name} would count twice what the {table.used_columns} columns share, so it gets uncorrelated axes.'
  source: ours
- id: tree-directions
  when: {model.family: tree}
  then:
    rotate:
      directions: {min_share: 0.4}
  priority: 50
  because: A trend across several of the {table.used_columns} columns takes a tree many splits, but only one on their weighted
    sum.
  source: ours
- id: ensemble-directions
  when:
    model.family: [forest, boosting]
  then:
    rotate:
      directions: {min_share: 0.5, cross_fit: true}
  priority: 50
  because: A trend across several of the {table.used_columns} columns takes a tree many splits, but only one on their weighted
    sum.
  source: ours
- id: large-boosting-no-directions
  when:
    model.family: boosting
    table.rows: {ge: $scout_rows}
  then: {rotate: none}
  priority: 51
  because: With {table.rows} rows, {model.name} follows a trend across columns by itself, and a ready-made one can mislead
    it.
  source: ours
facts:
  column.coordinate: {type: bool, meaning: The column looks like a latitude or a longitude., default: false}
  model.learns_by:
    type: choice
    meaning: What the model does with its features, which decides what helps it.
    choices: [weights, neighbours, kernel, network, independence, splits, other]
    default: other
purpose: accuracy
