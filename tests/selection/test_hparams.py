import pytest
from hypothesis import given
from hypothesis import strategies as st

from enmf import InputError, hparams

values = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
tricky = st.sampled_from(["1", "1e3", "true", "None", "nan", "", " a", "a,b=c", "'", "\\", "1_0"])


@given(st.dictionaries(st.from_regex(r"[a-z_]{1,8}", fullmatch=True), values | tricky))
def test_text_gives_back_the_same_values_and_types(settings):
    assert repr(hparams.parse(hparams.format(settings))) == repr(settings)


def test_text_as_people_type_it():
    parsed = hparams.parse(" dim = 8, rate=1e-3,batching=user, biased=True,size=none,")
    assert parsed == {"dim": 8, "rate": 0.001, "batching": "user", "biased": True, "size": None}


@pytest.mark.parametrize("text", ["dim", "dim=", "=8", "dim=8 rate=1", "dim=8,,a=1", "a=1,a=2"])
def test_unreadable_text_is_refused(text):
    with pytest.raises(InputError):
        hparams.parse(text)
