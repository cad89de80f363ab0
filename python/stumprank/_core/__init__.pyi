from . import additive as additive
from . import boosting as boosting
from . import complexity as complexity
from . import dense as dense
from . import holdout as holdout
from . import intake as intake
from . import letor as letor
from . import mirror as mirror
from . import records as records
from . import sparse as sparse
from . import stats as stats
from . import tables as tables

__version__: str
