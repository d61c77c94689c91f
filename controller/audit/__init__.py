"""`quiesce audit`: finds churn in any cluster, with nothing but list and watch.

resources → auditor (a watch for each, packed) → detector → findings → table, JSON or metrics

The detector reads each write with `edits` and `managers`, and judges it by `churn`, `size` and `stuck`.
"""
