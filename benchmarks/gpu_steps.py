"""Writes each model's training step as a GPU would run it, with or without a GPU here.

For each kind of step there are three files. NAME.mlir is the program, in StableHLO. NAME.npz has
its arguments, in order. NAME.expected.npz has its first results as the CPU kernels give them: the
loss, and then the model's weights. Models whose files are in the folder are skipped.
"""

import argparse
import copy
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

import enmf
from enmf import registry
from enmf.core.batches import Step, kind_of
from enmf.interactions import Interactions, generate
from enmf.ops import devices, dispatch, recipes
from enmf.support.arrays import Array
from experiments.runner import plans, protocols, stored

_LARGEST_FIRST = ("epinions", "ml-1m", "yelp", "ciao", "ml-100k", "filmtrust")


class Program(NamedTuple):
    text: str
    arguments: list[Array]
    expected: list[Array]


def programs(model: Any, log: Interactions) -> Iterator[Program]:
    """The first step of each kind in an epoch, such as one of users and one of items."""
    with devices.on_cpu():
        model.fit(log, epochs=0, verbose=0)
        random = copy.deepcopy(model.rng.bit_generator.state)
        for place, batch in _first_of_each_kind(model):
            text, arguments = _compiled(model, batch)
            model.rng.bit_generator.state = random
            plain = next(one for at, one in enumerate(model.batches().source) if at == place)
            step = Step(model, plain)
            loss = step(*step.tensors(plain))["loss"]
            yield Program(text, arguments, [np.asarray(loss), *model.get_weights()])


def _first_of_each_kind(model: Any) -> list[tuple[int, Any]]:
    found: dict[Any, tuple[int, Any]] = {}
    with dispatch.assuming(accelerator=True), recipes.deferring():
        for place, batch in enumerate(model.batches().source):
            found.setdefault(kind_of(batch), (place, batch))
    return list(found.values())


def _compiled(model: Any, batch: Any) -> tuple[str, list[Array]]:
    step = Step(model, batch, on_device=True)

    @tf.function(jit_compile=True, autograph=False)
    def results(*tensors: tf.Tensor) -> list[tf.Tensor]:
        return [step(*tensors)["loss"], *(tf.identity(weight.value) for weight in model.weights)]

    with dispatch.assuming(accelerator=True), devices.exact_products():
        tensors = step.tensors(batch)
        text = results.experimental_get_compiler_ir(*tensors)(stage="stablehlo")
        function = results.get_concrete_function(*tensors)
    state = [*model.weights, *(model.optimizer.variables if model.optimizer else ())]
    variables = {id(variable.value.handle): variable for variable in state}
    given = [np.array(variables.get(id(x), x)) for x in (*tensors, *function.captured_inputs)]
    # The compiler drops the arguments that are empty, or that it has made constants of.
    remaining, shapes = iter(given), re.findall(r"%arg\d+: tensor<((?:\d+x)*)", _signature(text))
    sizes = [tuple(map(int, shape.split("x")[:-1])) for shape in shapes]
    return text, [next(one for one in remaining if one.shape == size) for size in sizes]


def _signature(text: str) -> str:
    return next(line for line in text.splitlines() if "func.func @main" in line)


def _on_paper_data(name: str, data: protocols.Data) -> tuple[Any, Interactions]:
    """The model with its stored settings, and the largest data set for which it has some."""
    every = [*protocols.ENMF, *protocols.USERREG]
    every = [one for one in every if one.task == registry.MODELS[name].task]
    every.sort(key=lambda one: _LARGEST_FIRST.index(one.dataset))
    entries = ((one, stored.find(stored.SHIPPED, name, one)) for one in every)
    protocol, entry = next((pair for pair in entries if pair[1]), (every[0], None))
    recipe = plans.base_recipe(name, protocol, "full").with_settings(
        entry.settings if entry else {}
    )
    return recipe.make(), data.split(protocol, 0).final_train


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.gpu_steps", description=__doc__)
    parser.add_argument("--out_dir", type=Path, required=True)
    parser.add_argument("--models", default=",".join(registry.MODELS))
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--data_dir", type=Path, help="use each model's largest paper data set")
    source.add_argument("--rows", type=int, help="use a generated log, and the default settings")
    options = parser.parse_args()
    options.out_dir.mkdir(parents=True, exist_ok=True)
    data, rows = protocols.Data(options.data_dir, generated=False), options.rows
    generated = rows and generate(rows // 100, rows // 500, rows, groups=100, side=False)
    for name in options.models.split(","):
        if (options.out_dir / f"{name}.mlir").exists():
            continue
        model, log = (enmf.create(name), generated) if rows else _on_paper_data(name, data)
        for number, program in reversed(list(enumerate(programs(model, log)))):
            stem = options.out_dir / (f"{name}-{number + 1}" if number else name)
            np.savez(f"{stem}.npz", *program.arguments)
            np.savez(f"{stem}.expected.npz", *program.expected)
            Path(f"{stem}.mlir").write_text(program.text, encoding="utf-8")
        print(f"{name}: {len(log):,} rows", flush=True)


if __name__ == "__main__":
    main()
