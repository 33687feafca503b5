from pathlib import Path

import pytest

import enmf
from enmf.cli.main import COMMANDS

FILES = {
    "odd.csv": "who,what,n\nana,tea,1\n",
    "lists.txt": "1 2 3 4 5 6\n2 3 4\n",
    "dates.csv": "user,item,date\nana,tea,01/02/2024\nana,mug,03/04/2024\n",
    "gap.csv": "user,item\nuser-1,item-1\nuser-1,\n",
    "latin.csv": "user,item\nzoë,tea\n",
}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("trian", "did you mean train"),
        ("train log.csv", "Unexpected argument 'log.csv'"),
        ("train --users=ana", "flag 'users'"),
        ("train --epochs=many", "--epochs=many"),
        ("train --model=enmf", "did you mean enmf-"),
        ("train --model=nowhere:Model", "cannot import nowhere"),
        ("train --hparams=dims=8", "did you mean dim"),
        ("train --hparams=dropout=1", "dropout must be"),
        ("train --hparams=name=x", "no setting name"),
        ("train --hparams=epochs=2 --epochs=3", "--epochs has no use"),
        ("train --batch_size=8", "--batch_size has no use"),
        ("train --metrics=rmse", "no metric 'rmse'"),
        ("train --data=", "empty"),
        ("train --data=missing.csv", "missing.csv: no such file"),
        ("train --data=ml1m", "ml-1m"),
        ("train --data=ml-1m --data_dir=.", "ratings.dat"),
        ("train --data=*.tsv", "*.tsv: No such file"),
        ("train --data=log.csv --event_weights=view", "as in --event_weights=view=1,buy=10"),
        ("train --data=log.csv --consumed=buy", "with --event_column="),
        ("train --data=odd.csv", "--user_column= and --item_column="),
        ("train --data=lists.txt", "--format=lists"),
        ("train --data=dates.csv", "--day_first or --noday_first"),
        ("train --data=latin.csv", "--encoding=cp1252"),
        ("train --data=log.csv --side=trust", "NAME=FILE"),
        ("train --user_column=who", "--user_column has no use"),
        ("train --out=model.h5", "must end in .keras"),
        ("train --out=log.csv/m.keras", "cannot write"),
        ("train --logdir=log.csv", "cannot write"),
        ("train --data=log.csv --load=ranker.keras --model=bpr", "--model has no use"),
        ("recommend", "--load is needed"),
        ("recommend --load=log.csv", "not a model"),
        ("recommend --load=ranker.keras --k=0", "--k=0"),
        ("recommend --load=ranker.keras --users=", "empty"),
        ("recommend --load=ranker.keras --exclude=a --exclude=b", "given twice"),
        ("train --hparams=dim=8 --hparams=dim=4", "given twice"),
        ("recommend --load=ranker.keras --items=gone", "'gone'"),
        ("recommend --load=ranker.keras --users=a --history=b", "--users has no use"),
        ("recommend --load=ranker.keras --out=lists.json", "must end in .csv"),
        ("recommend --load=ranker.keras --item_names=odd.csv", "--name_column"),
        ("recommend --load=ranker.keras --item_names=odd.csv --name_column=n", "none of the"),
        ("predict --load=rater.keras --data=log.csv --out=./log.csv", "overwrite the input"),
        ("predict --load=rater.keras --data=gap.csv", "row 2"),
        ("predict --load=rater.keras --data=log.csv --interval=0.9", "no intervals"),
        ("similar --load=ranker.keras --items=gone", "'gone'"),
        ("compare --hparams=dim=8", "MODEL:SETTINGS"),
        ("export --load=ranker.keras --out=. --format=vectors", "other files"),
        ("models bprr", "did you mean bpr"),
    ],
)
def test_a_mistake_is_one_line_before_any_training(cli, line, cause, monkeypatch):
    for name, text in FILES.items():
        Path(name).write_bytes(text.encode("latin-1"))
    monkeypatch.setattr(enmf.Recommender, "fit", None)
    before = {file: file.read_bytes() for file in Path().iterdir()}
    done = cli(line)
    assert cause in done.error
    assert done.out == ""
    assert {file: file.read_bytes() for file in Path().iterdir()} == before


def test_an_interrupt_is_one_line(cli, monkeypatch):
    def interrupted(*arguments, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(enmf.LeastSquaresENMF, "train_step", interrupted)
    done = cli("train --out=m.keras")
    assert (done.status, done.error) == (130, "error: interrupted")
    assert not Path("m.keras").exists()


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help_and_is_in_the_overview(cli, command):
    done = cli(f"{command} --help")
    assert done.status == 0
    assert "Flags:" in done.out
    assert command in cli("--help").out
