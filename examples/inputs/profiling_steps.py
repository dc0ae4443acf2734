"""Three plates of simulated cells, and the page's own recipe."""

import re
from pathlib import Path

from profiling_files import write_plates

PAGE = Path(__file__).parents[2] / "docs" / "profiling-steps.md"


def prepare(data):
    write_plates()
    Path("factors.toml").write_text(re.search(r"```toml\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)[1])
