"""Other learners, on the nine columns that the original gives its model."""

import numpy as np
import pandas as pd

WORDS = ["move", "stage", "last_verb", "last_outcome", "cause"]
NUMBERS = ["pass", "stalls", "own_checks", "n"]

_COLUMNS = """
select task, n, verb, stage, last_verb, last_outcome, cause, coalesce(pass, -1), stalls, own_checks, progress
from tablua_outcome join tablua_state using (task, n) where outcome != 'denied'
"""


def original_columns(record):
    names = ["task", "n", *WORDS, *NUMBERS[:-1], "progress"]
    table = pd.DataFrame(record.db.rows(_COLUMNS), columns=names).set_index(["task", "n"], drop=False)
    return table.astype(dict.fromkeys(WORDS, "category"))


def logistic(train, test):
    from sklearn.compose import make_column_transformer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), WORDS), (StandardScaler(), NUMBERS)
    )
    for strength in (0.3, 1, 3):
        model = make_pipeline(columns, LogisticRegression(C=strength, max_iter=1000))
        yield model.fit(train, train.progress).predict_proba(test)[:, 1]


def lightgbm(train, test):
    from lightgbm import LGBMClassifier

    for leaves in (4, 12):
        model = LGBMClassifier(n_estimators=300, learning_rate=0.04, num_leaves=leaves, n_jobs=1, verbose=-1)
        model.fit(train[WORDS + NUMBERS], train.progress)
        for trees in (40, 100, 300):
            yield model.predict_proba(test[WORDS + NUMBERS], num_iteration=trees)[:, 1]


def catboost(train, test):
    from catboost import CatBoostClassifier

    settings = {"depth": 5, "learning_rate": 0.06, "one_hot_max_size": 16, "thread_count": 1}
    model = CatBoostClassifier(300, cat_features=WORDS, verbose=0, allow_writing_files=False, **settings)
    model.fit(train[WORDS + NUMBERS], train.progress)
    for trees in (40, 100, 300):
        yield model.predict_proba(test[WORDS + NUMBERS], ntree_end=trees)[:, 1]


def vowpal_wabbit(train, test):
    from vowpalwabbit import Workspace

    def lines(table):
        for row in table.to_dict("records"):
            words = " ".join(f"{column}={row[column]}" for column in WORDS[1:])
            numbers = " ".join(f"{column}:{np.log(2 + row[column]):.3f}" for column in NUMBERS)
            yield 2 * row["progress"] - 1, f"|m {row['move']} |s {words} {numbers}"

    taught, asked = list(lines(train)), list(lines(test))
    for rate in (0.3, 1):
        model = Workspace(f"--loss_function logistic --link logistic -q ms -l {rate} --quiet")
        for label, line in taught:
            model.learn(f"{label} {line}")
        yield np.array([model.predict(line) for _, line in asked])
        model.finish()


# Each yields its predictions under several settings.
PEERS = {"logistic": logistic, "LightGBM": lightgbm, "CatBoost": catboost, "Vowpal Wabbit": vowpal_wabbit}
