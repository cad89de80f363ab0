from . import stats as stats

__version__: str
