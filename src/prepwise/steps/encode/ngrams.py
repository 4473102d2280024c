"""Unsupervised encoding of text as a few dense features."""

from typing import Annotated

import numpy as np

from prepwise.core.facts import CATEGORICAL_ROLES
from prepwise.core.sampling import sample_row_indices
from prepwise.steps.block import Block
from prepwise.steps.context import Context
from prepwise.steps.entry import Parameter, step

NgramSizes = Annotated[tuple[int, ...], Parameter("The n-gram lengths.", 2, 16)]
HashBits = Annotated[int, Parameter("The n-grams are hashed into 2^bits buckets.", 4, 24)]
MaxCharacters = Annotated[int, Parameter("The maximum number of characters read from each value.", low=1)]


@step("ngrams", "character n-grams", "encode", roles=CATEGORICAL_ROLES, exportable=False)
def encode_ngrams(
    block: Block,
    context: Context,
    *,
    components: Annotated[int, Parameter("The number of features per column.", low=1)] = 20,
    sizes: NgramSizes = (3,),
    bits: HashBits = 13,
    characters: MaxCharacters = 2000,
    texts: Annotated[int, Parameter("The maximum number of distinct strings to fit on.", low=2)] = 2000,
) -> Block:
    """Encodes text by a truncated SVD of the tf-idf of its character n-grams.

    Latent semantic analysis: the features are tfidf(x) V, where V holds the leading right singular vectors. They are
    centred, and scaled by one factor so that the largest variance is 1. A column without n-grams results in one feature
    that is always 0.
    """
    from sklearn.utils.extmath import randomized_svd

    from prepwise.ops.ngrams import ReadNgrams
    from prepwise.ops.term_matrix import TermMatrix

    result = block[:0]
    for name, *_ in block.source_columns:
        keys = block.builder.table.get_column(name).as_strings().categories.keys
        term_matrix = TermMatrix(keys, sample_row_indices(len(keys), texts, context.seed), sizes, bits, characters)
        tfidf = term_matrix.to_sparse()
        coefficients, centre = np.zeros((0, 1)), np.zeros(1)
        if len(term_matrix.buckets):
            component_count = min(components, *tfidf.shape)
            _, _, right_vectors = randomized_svd(tfidf, component_count, n_iter=3, random_state=context.seed)
            coefficients = right_vectors.T
            max_std = (tfidf @ coefficients).std(axis=0).max()
            if max_std > 1e-6:
                coefficients /= max_std
            centre = (tfidf @ coefficients).mean(axis=0)
        parser = ReadNgrams(
            columns=[name],
            buckets=term_matrix.buckets,
            rarity=term_matrix.idf,
            slopes=coefficients,
            centre=centre,
            sizes=list(sizes),
            bits=bits,
            characters=characters,
        )
        result += block.builder.add_parser(parser, labels=[f"{{}}_text{index + 1}" for index in range(len(centre))])
    return result
