"""The scikit-learn transformer."""

import pickle

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline

import offbeat
from offbeat.pipeline import AnomalyTransformer

ROWS = np.arange(1500)
TRUE = 50 + 10 * np.sin(ROWS * 2 * np.pi / 24) + np.random.default_rng(0).normal(size=(2, 1500))
GLITCHED = TRUE + 500 * np.array([np.isin(ROWS, [350, 800, 1400]), ROWS == 1300])
TABLE = pl.DataFrame(
    {"time": np.datetime64("2025-01-01", "us") + ROWS * np.timedelta64(1, "h"), "a": GLITCHED[0], "b": GLITCHED[1]}
)
FORMS = {
    "polars": lambda rows: TABLE[rows],
    "pandas": lambda rows: TABLE[rows].to_pandas().set_index("time"),
    "array": lambda rows: GLITCHED.T[rows],
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_later_rows_get_what_a_monitor_gives_and_the_fitted_rows_get_the_same_again(form):
    points = offbeat.Monitor().update(form(slice(None))).polars_points
    whole = points.select("score", "cleaned").to_numpy().reshape(1500, 4)
    transformer = AnomalyTransformer()
    np.testing.assert_array_equal(transformer.fit_transform(form(slice(1000))), whole[:1000])
    for each in (transformer, transformer, pickle.loads(pickle.dumps(transformer))):
        np.testing.assert_array_equal(each.transform(form(slice(1000, None))), whole[1000:])
        np.testing.assert_array_equal(each.transform(form(slice(1000))), whole[:1000])
    assert whole[1300, 3] == pytest.approx(TRUE[1, 1300], abs=5)
    assert np.isnan(whole[0, 0])


def test_shuffled_rows_of_a_long_table_keep_their_places_and_their_index():
    long = TABLE.unpivot(index="time", variable_name="host", value_name="load").to_pandas()
    transformer = AnomalyTransformer(["cleaned", "expected"], by="host").set_output(transform="pandas")
    plain, shuffled = (transformer.fit_transform(table) for table in (long, long.sample(frac=1, random_state=0)))
    assert list(plain.columns) == ["load_cleaned", "load_expected"]
    assert shuffled.sort_index().equals(plain)


def test_cleaning_rescues_a_regression_and_the_budget_can_be_searched():
    cleaning = ColumnTransformer([("clean", AnomalyTransformer(unscored=0), ["time", "a"])])
    table, grid = TABLE.to_pandas(), {"columntransformer__clean__budget": ["1/month", "1/year"]}
    search = GridSearchCV(make_pipeline(cleaning, LinearRegression()), grid, cv=TimeSeriesSplit(2, test_size=200))
    assert search.fit(table, TRUE[0]).best_score_ > 0.9
    assert LinearRegression().fit(table[["a"]], TRUE[0]).score(table[["a"]], TRUE[0]) < 0.2


def test_misuse_names_its_cause():
    with pytest.raises(NotFittedError):
        clone(AnomalyTransformer().fit(TABLE)).transform(TABLE)
    with pytest.raises(offbeat.OffbeatError, match="no output 'scores'"):
        AnomalyTransformer("scores").fit(TABLE)
    with pytest.raises(offbeat.OffbeatError, match="leave out joint"):
        AnomalyTransformer(options={"joint": True}).fit(TABLE)
    with pytest.raises(offbeat.OffbeatError, match="'b'"):
        AnomalyTransformer().fit(TABLE).transform(TABLE.drop("b"))
    with pytest.raises(offbeat.OffbeatError, match="no time"):
        AnomalyTransformer().fit(TABLE.with_columns(TABLE["time"].clone().scatter(5, None)))
