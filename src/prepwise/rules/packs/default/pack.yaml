format: 1
extends: base
description: >-
  Preprocessing with a measured accuracy gain, by how the model learns. Primary rules have priorities of 40 to 69.
  Alternatives have 17 to 39, and are also the fallback where a step is forbidden. Rules that the guards of base must
  outrank have under 15.

facts:
  model.learns_by:
    type: choice
    choices: [weights, neighbours, kernel, network, independence, splits, other]
    default: other
    meaning: How the model uses its features, which determines the preprocessing that helps it.

rules:
  - id: learns-by-weights
    when: {model.is_linear: true}
    then: {model.learns_by: weights}
    priority: 60
    purpose: guard
    because: "{model.name} computes a weighted sum of the features."
    source: ours
    examples:
      - {given: {model.is_linear: true, model.family: svm}, fires: true}
      - {given: {model.is_linear: false, model.family: svm}, fires: false}

  - id: learns-by-neighbours
    when: {model.family: knn}
    then: {model.learns_by: neighbours}
    priority: 50
    purpose: guard
    because: "{model.name} predicts from the nearest neighbours."
    source: ours
    examples:
      - {given: {model.family: knn}, fires: true}
      - {given: {model.family: svm}, fires: false}

  - id: learns-by-kernel
    when: {model.family: [svm, gaussian_process], model.is_linear: false}
    then: {model.learns_by: kernel}
    priority: 50
    purpose: guard
    because: "{model.name} compares rows through a kernel."
    source: ours
    examples:
      - {given: {model.family: svm, model.is_linear: false}, fires: true}
      - {given: {model.family: svm, model.is_linear: true}, fires: false}

  - id: learns-by-network
    when: {model.family: mlp}
    then: {model.learns_by: network}
    priority: 50
    purpose: guard
    because: "{model.name} trains a neural network by gradient descent."
    source: ours
    examples:
      - {given: {model.family: mlp}, fires: true}
      - {given: {model.family: knn}, fires: false}

  - id: learns-by-independence
    when: {model.family: bayes, model.likelihood: gaussian}
    then: {model.learns_by: independence}
    priority: 50
    purpose: guard
    because: "{model.name} assumes that its features are normal and independent within a class."
    source: ours
    examples:
      - {given: {model.family: bayes, model.likelihood: gaussian}, fires: true}
      - {given: {model.family: bayes, model.likelihood: counts}, fires: false}

  - id: learns-by-splits
    when: {model.family: [tree, forest, boosting]}
    then: {model.learns_by: splits}
    priority: 50
    purpose: guard
    because: "{model.name} splits on one feature at a time."
    source: ours
    examples:
      - {given: {model.family: forest}, fires: true}
      - {given: {model.family: knn}, fires: false}
