from pairlearn._layouts.reader import find_layout as find_layout
