"""Knowledge of each model library. Only this package accesses private attributes of other libraries.

`base.Library` is the interface. `sklearn`, `lightgbm`, `xgboost` and `catboost` implement it, and `registry` finds
the implementation for a model. To support a library, add one module and list it in `registry.LIBRARIES`.

Libraries' classes are referred to by dotted path, so that advising for one model imports no other library.
"""
