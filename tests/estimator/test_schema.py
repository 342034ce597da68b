"""Any table becomes a matrix and comes back, or is refused by name."""

import copy
import datetime as dt
import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import npbook as npb
from npbook.estimator.schema import Schema

NAN = np.nan
BIRDS = pd.DataFrame(npb.datasets.penguins())
DAY = dt.date(2024, 2, 1)
MIXED = {
    "size": [1.5, None, 2.25, 4.125] * 5,
    "grams": [None, *range(3000, 3950, 50)],
    "colour": ["red", "blue", None, "red"] * 5,
    "ill": [True, None, False, True] * 5,
    "day": [DAY, None, DAY + dt.timedelta(3), DAY] * 5,
    "wait": [None, *(dt.timedelta(seconds=7 * i) for i in range(19))],
}
ROWS = [list(row) for row in zip(*MIXED.values(), strict=True)]
FORMS = {
    "dict": lambda: copy.deepcopy(MIXED),
    "pandas": lambda: pd.DataFrame(MIXED, index=[7] * 20),
    "nullable": lambda: pd.DataFrame(MIXED).convert_dtypes(),
    "categorical": lambda: pd.DataFrame(MIXED).astype(
        {"colour": "category", "size": "float32", "day": "M8[ns]"}
    ),
    "polars": lambda: pl.DataFrame(MIXED),
    "enum": lambda: pl.DataFrame(MIXED).cast(
        {"colour": pl.Enum(["red", "blue"])}
    ),
    "rows": lambda: copy.deepcopy(ROWS),
    "records": lambda: [dict(zip(MIXED, x, strict=True)) for x in ROWS],
    "objects": lambda: np.array(ROWS, object),
}


def encoded(table, kinds=None):
    return Schema.infer(table, kinds).encode(table)


def kind(x, name="a"):
    schema = Schema.infer({name: x, "b": np.linspace(0, 1, len(x))})
    return schema.ignored.get(name, schema.kinds[name])


def read(text):
    return pd.read_csv(io.StringIO(text))


@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_coded_decoded_and_filled(form):
    table = FORMS[form]()
    schema = pickle.loads(pickle.dumps(Schema.infer(table)))
    values = schema.encode(table)
    expected = [
        [1.5, NAN, 1, 1, 0, NAN],
        [NAN, 3000, 0, NAN, NAN, 0],
        [2.25, 3050, NAN, 0, 3, 7],
    ]
    assert_array_equal(values[:3], expected)
    decoded = schema.decode(values)
    assert type(decoded) is type(table)
    assert_array_equal(schema.encode(decoded), values)
    filled = schema.fill(table, np.full(values.shape, 1.25))
    assert type(filled) is type(table)
    new = np.where(np.isnan(values), [1.25, 1, 1, 1, 1, 1], values)
    assert_array_equal(schema.encode(filled), new)
    assert_array_equal(schema.encode(table), values)
    if hasattr(table, "dtypes"):
        assert list(filled.dtypes) == list(table.dtypes)
    if isinstance(table, pd.DataFrame):
        assert filled.index.equals(table.index)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_time_zones_are_kept(frame):
    noon = pd.Timestamp("2024-06-01 12:00", tz="Europe/Paris")
    times = [noon, None, noon + pd.Timedelta("1h")]
    table = frame({"at": [x and x.to_pydatetime() for x in times]})
    schema = Schema.infer(table)
    assert_array_equal(schema.encode(table)[:, 0], [0, NAN, 3600])
    later = noon + pd.Timedelta("1min")
    assert schema.decode([[60]])["at"][0] == later
    assert schema.fill(table, [[60]] * 3)["at"][1] == later


def test_arrays():
    X = np.random.default_rng(0).normal(size=(50, 3))
    X[:, 2] = X[:, 2] > 0
    assert encoded(X) is X
    X[:, 2] += 5
    assert set(encoded(X)[:, 2]) == {0, 1} and set(X[:, 2]) == {5, 6}
    masked = np.ma.masked_greater(X, 5.5)
    assert_array_equal(np.isnan(encoded(masked)), masked.mask)
    filled = Schema.infer(X).fill(masked, np.ones_like(X))
    assert not filled.mask.any() and masked.mask.any()
    assert_array_equal(filled, X)


@pytest.mark.parametrize("seed", range(10))
def test_kinds_of_numbers(seed):
    r, n = np.random.default_rng(seed), 400
    kept = np.flatnonzero(r.random(n) < 0.5)
    cases = {
        "category": [r.random(n) < 0.1, r.integers(1, 11, n)],
        "count": [r.poisson(1.5, n), r.negative_binomial(1, 0.1, n)],
        "measurement": [
            *(r.normal(m, s, n).round() for m, s in [(0, 1), (40, 12)]),
            r.integers(0, 640, n),
            r.integers(0, 90, n),
            np.sort(r.choice(10**6, n, replace=False)),
            np.sort(r.normal(size=n)),
            np.arange(1950, 2020),
            np.arange(0, 500, 5),
            np.full(n, 7),
        ],
        "row number": [np.arange(n), r.permutation(n) + 1, kept],
        "identifier": [[f"P{i}" for i in range(n)], 10_001 + np.arange(n)],
        "free text": [[f"it was seen on trip {i}" for i in range(n)]],
        "empty": [[None] * n, ["?", " "] * n],
    }
    for expected, columns in cases.items():
        assert [kind(x) for x in columns] == [expected] * len(columns)
    assert kind(kept[100::7], "Unnamed: 0") == "row number"
    assert kind(r.choice(10**6, n), "customerID") == "identifier"
    assert kind(["A1", *map(str, kept)], "case id") == "identifier"
    assert kind(np.arange(n), "depth_m") == "measurement"


@pytest.mark.parametrize(
    "words, expected",
    [
        (["1,5", "2,25", "?"], [1.5, 2.25, NAN]),
        (["1,234.5", "12", "n/a"], [1234.5, 12, NAN]),
        (["1.234,5 €", "3 €", "-"], [1234.5, 3, NAN]),
        (["$1,200,000", "($5)", "−2"], [1_200_000, -5, -2]),
        (["12%", "1.125 %", 7], [12, 1.125, 7]),
        (["2024-02-01", "2024-03-01", "?"], [0, 29, NAN]),
        (["01/02/2024", "13/02/2024"], [0, 12]),
        (["2/1/24", "2/13/24"], [0, 12]),
        (["1 Feb 2024", "March 1st, 2024", "02-Feb-24"], [0, 29, 1]),
        (["2024 Feb", "2024 March", "2024-Apr"], [0, 29, 60]),
        (["2024-02-01T10:00Z", "2024-02-01 12:00:00+01:00"], [0, 3600]),
        (["2/13/2024 11:00 AM", "2/13/2024 1:00 PM"], [0, 7200]),
        (["0:01:30", "1 days 00:00:05"], [90, 86_405]),
        (["Yes", " yes ", "NO", "?"], [1, 1, 0, NAN]),
        (["Dream", "Dream.", "Ｄｒｅａｍ"], [0, 0, 0]),
        (["+", "-", "+"], [0, 1, 0]),
        (["1", "2", "3+"] * 5, [0, 1, 2] * 5),
    ],
)
def test_text_is_read_and_filled(words, expected):
    table = {"a": words}
    schema = Schema.infer(table)
    assert_array_equal(schema.encode(table)[:, 0], expected)
    filled = schema.fill(table, np.ones((len(words), 1)))
    new = np.nan_to_num(expected, nan=1)
    assert_array_equal(schema.encode(filled)[:, 0], new)


CSV = BIRDS.to_csv(index=False)
WORDS = BIRDS[["species", "island", "sex"]].to_csv(index=False)


@pytest.mark.parametrize(
    "table, message",
    [
        ({"a": ["1,250", "3,125"]}, "'a'.*decimals or thousands"),
        ({"a": ["01/02/2024", "03/02/2024"]}, "'a'.*dayfirst"),
        ({"a": ["1.5", "2.5", "oops"]}, "'oops' at row 2, column 'a'"),
        ({"a": [f"{i} kg" for i in range(30)]}, "'a'.*units"),
        ({"a": ["$1", "€2"]}, "'a'.*another unit"),
        ({"a": [1, np.inf]}, "inf.*row 1, column 'a'"),
        ({"a": ["1", "?", "-inf"]}, "inf.*row 2, column 'a'"),
        (np.array([[1, np.inf]]), "inf.*row 0, column 1"),
        ({"a": [1, 2j]}, "Complex data not supported.*row 1, column 'a'"),
        (np.array([[1j]]), "Complex data not supported"),
        ([[{}, 1]], "argument must be .* string.* number"),
        (read(CSV.replace(",", ";")), "sep=';'"),
        (read("Penguins\n" + CSV), "skiprows"),
        (read("Penguins,,\n" + WORDS), "skiprows"),
        (read(CSV + CSV), "header at row 344"),
        (read(WORDS + WORDS), "header at row 344"),
        (read(CSV + "Total,,1,2,3,4,,\n,,,,,,,"), "row 344.*totals"),
        (sparse.eye_array(3), "sparse"),
        (np.ones(3), "Reshape your data"),
        (np.ones((0, 3)), "no rows"),
        (np.ones((3, 0)), r"0 feature\(s\) \(shape=\(3, 0\)\)"),
        ([[1, 2], [3]], "unequal"),
        ({"a": [1, 2], "b": [3]}, "unequal"),
        ({"a": [None]}, "no column to cluster"),
        ("birds.csv", "read_csv"),
        (np.ones((1, 10_001)), "limited to 10,000"),
        ({"a": [f"w{i}" for i in range(10_001)] * 3}, "10,000.*'a'"),
    ],
)
def test_refusals(table, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Schema.infer(table)


def test_kinds_are_overruled():
    schema = Schema.infer(BIRDS, {"year": "measurement", 0: "ignored"})
    assert schema.kinds["year"] == "measurement"
    assert schema.ignored == {"species": "as asked"}
    assert np.isnan(schema.encode(BIRDS)[:, 0]).all()
    for kinds, message in [
        ({"yeer": "count"}, "yeer"),
        ({"year": "number"}, "one of"),
        ({"bill_depth_mm": "count"}, "fractional"),
        ({"island": "measurement"}, "Torgersen"),
    ]:
        with pytest.raises(ValueError, match=message):
            Schema.infer(BIRDS, kinds)


def test_a_later_table():
    schema = Schema.infer(BIRDS)
    values = schema.encode(BIRDS)
    assert_array_equal(schema.encode(BIRDS.iloc[:, ::-1]), values)
    assert_array_equal(schema.encode(BIRDS.to_numpy()), values)
    new = BIRDS[:1].assign(island="Ross", year="2008", sex=NAN)
    assert_array_equal(schema.encode(new)[0, [1, 6, 7]], [3, NAN, 1])
    assert schema.fill(new, values[:1])["sex"][0] == "male"
    with pytest.raises(ValueError, match="has the columns"):
        schema.encode(BIRDS.iloc[:, 1:])
    with pytest.raises(ValueError, match="X has 1 features, but"):
        schema.encode(values[:, :1])


def test_empty_rows_and_columns_change_nothing():
    table = BIRDS.reset_index()
    padded = table.reindex(range(5000)).assign(blank=NAN)
    assert_array_equal(encoded(padded)[:344, :-1], encoded(table))
