import importlib.util
import os

# tools/setup leaves torch out. In CI, these tests fail without it.
collect_ignore_glob = [] if os.environ.get("CI") or importlib.util.find_spec("torch") else ["test_*.py"]
