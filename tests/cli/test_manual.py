import re
import shlex
from pathlib import Path

import pandas as pd

from enmf.interactions import demo
from tests.small import DIM

DOCS = Path(__file__).parents[2] / "docs"
QUICK = {"--trials=10": "--trials=2", "dim=128": f"dim={DIM}", "--logdir": "--epochs=2 --logdir"}


def test_the_examples_run_in_order(cli):
    past, future = demo().split_last()
    past.to_frame().to_csv("orders.csv", index=False)
    future.to_frame().to_csv("next_week.csv", index=False)
    pd.DataFrame({"sku": ["green tea"], "name": ["Sencha"]}).to_csv("products.csv", index=False)
    text = "".join((DOCS / name).read_text("utf-8") for name in ("cli.md", "serving.md"))
    for slow, quick in QUICK.items():
        text = text.replace(slow, quick)
    examples = re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL)
    assert len(examples) > 10
    for language, code in examples:
        if language == "python":
            exec(code, {})
        for line in code.splitlines() if language == "sh" else ():
            command, _, redirected = line.partition(" > ")
            done = cli("", *shlex.split(command)[1:])
            assert done.status == 0, (line, done.err)
            if redirected:
                Path(redirected).write_text(done.out)
