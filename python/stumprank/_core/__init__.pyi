from . import complexity as complexity
from . import letor as letor
from . import stats as stats
from . import tables as tables

__version__: str
