"""What a case is: its types, the edits on them, its file and its stand-alone script."""
