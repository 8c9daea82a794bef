from pairlearn._layouts.matrices import row_items as row_items
