"""`python -m dls_core` is `dls`."""

from dls_core.cli.main import run
from dls_core.pipeline.child_worker import end_with_parent

end_with_parent()
run()
