import pytest

import stumprank as sr
from tests.support.lifetimes import simulated


@pytest.fixture(scope="session")
def book():
    return simulated(1500)


@pytest.fixture(scope="session")
def panel(book):
    return book[0]


@pytest.fixture(scope="session")
def loans(book):
    return book[1]


@pytest.fixture(scope="session")
def hazard(panel):
    estimator = sr.AdditiveHazard(linear=["jobless"])
    return estimator.fit(panel, "status", period="age", validation_group="loan")


@pytest.fixture(scope="session")
def by_loan(loans):
    return sr.AdditiveHazard().fit(loans, "status", duration="age", entry="entry")
