from pairlearn._layouts.record_linkage import qualified as qualified
from pairlearn._layouts.record_linkage import table_column as table_column
