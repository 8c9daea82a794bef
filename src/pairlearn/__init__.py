"""Learn ordinary regressors and classifiers from answers about pairs.

`__init__.pyi` lists the public names. Each loads on first use, so that `pairlearn --help` waits for
no numerical library. Modules that begin with an underscore are private.
"""

from lazy_loader import attach_stub as _attach_stub

from pairlearn._estimators.old_pickles import Importer as _Importer

__getattr__, __dir__, __all__ = _attach_stub(__name__, __file__)

_Importer.install()
