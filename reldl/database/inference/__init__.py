"""Works out what a source does not declare. `infer.py` runs the passes, one file each."""
