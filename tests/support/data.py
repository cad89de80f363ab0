"""The real data sets, which live outside the repository."""

import os
from pathlib import Path

import polars as pl
import pytest

ROOT = Path(__file__).parents[2]

# name -> (label column, positive class)
BINARY_SETS = {
    "german_credit": ("class", 2),
    "heloc": ("RiskPerformance", "Bad"),
    "taiwan_default": ("default payment next month", 1),
    "adult": ("income", ">50K"),
    "give_me_some_credit": ("SeriousDlqin2yrs", 1),
}
MORE_BINARY_SETS = (
    "hmeq",
    "polish_5year",
    "credit_risk",
    "bank_marketing",
    "telco_churn",
    "compas",
    "online_shoppers",
    "magic",
    "amazon_access",
)
FOURTEEN_SETS = BINARY_SETS | dict.fromkeys(MORE_BINARY_SETS, ("label", 1))
JUDGED_SETS = ("mq2008", "lightgbm_rank", "ohsumed", "solr_grammar")
BROAD_SETS = {
    f"broad/{name}": ("label", 1)
    for name in (
        *("pakdd2010", "thomas_loans", "japanese_credit", "bondora", "home_credit", "santander"),
        *("vehicle_fraud", "eu_direct_lapse", "cell2cell", "marketing_campaign", "hotel_bookings"),
        *("in_vehicle_coupon", "airline_satisfaction", "electricity", "jm1", "phoneme", "qsar"),
        "spambase",
    )
}


def data_path(name):
    folder = Path(os.environ.get("STUMPRANK_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"no real data in {folder}; set STUMPRANK_DATA")
    return folder / name


def read_set(name):
    return pl.read_parquet(data_path(f"{name}.parquet"))
