"""Count many pictures and videos on Ray Data, so that a run can be stopped at any point and carried on."""

from pcsdk.errors import require

require("pyarrow", "batch")
