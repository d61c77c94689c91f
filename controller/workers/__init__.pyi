from .pool import Lane as Lane
from .pool import Pool as Pool
from .pool import open_pool as open_pool
from .protocol import MIB as MIB
from .protocol import LimitError as LimitError
from .protocol import Limits as Limits
from .serving import Worker as Worker
from .serving import serve as serve
