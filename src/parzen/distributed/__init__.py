"""Models whose training rows stay in the blocks of a Dask array. Needs the extra ``dask``.

Each pair of a block of queries and a shard of training rows is one task, which returns log sums.
Dask schedules the tasks and merges the sums, and redoes any that a lost worker held.
"""

from parzen.distributed._estimators import ShardedGRNNRegressor, ShardedPNNClassifier
from parzen.distributed._kde import ShardedKDE
from parzen.distributed._shards import checked as _checked  # noqa: F401 - saved in format 1

__all__ = ["ShardedGRNNRegressor", "ShardedKDE", "ShardedPNNClassifier"]
