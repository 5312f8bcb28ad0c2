"""An empty lake for each test. Copying one takes a sixth of the time that creating its tables does."""

import atexit
import shutil
import tempfile
from functools import cache

from dls_core.lake.clock import utc_now
from dls_core.lake.lake import create_lake, open_lake


def new_lake(folder, clock=utc_now):
    return open_lake(shutil.copytree(_empty_lake(), folder, copy_function=shutil.copyfile), clock)


@cache
def _empty_lake():
    folder = tempfile.mkdtemp(prefix="dls-empty-lake-")
    atexit.register(shutil.rmtree, folder)
    create_lake(folder)
    return folder
