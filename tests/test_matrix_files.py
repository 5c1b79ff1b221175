"""A covariance matrix, however it was saved."""

import numpy as np
import pandas as pd
import pytest

from credfit import InputError
from credfit.files.reading.matrix import read_matrix

MATRIX = np.array([[1.5, 0.25, -0.1], [0.25, 2.5, 0.3], [-0.1, 0.3, 1200.5]])
NUMBERED, NAMED = pd.DataFrame(MATRIX), pd.DataFrame(MATRIX, list("BVR"), list("BVR"))
BARE = NUMBERED.to_csv(header=False, index=False)
TEXTS = {
    "commas": BARE,
    "comments and spaces": "# a title\n" + BARE.replace(",", "  "),
    "semicolons and decimal commas": BARE.replace(",", ";").replace(".", ","),
    "powers of ten": BARE.replace("1200.5", "1.2005 × 10^3"),
    "quoted": NUMBERED.to_csv(header=False, index=False, quoting=1),
    "named": NAMED.to_csv(),
    "numbered": NUMBERED.to_csv(),
    "one column": "\n".join(map(str, [3, *MATRIX.ravel()])),
}


@pytest.mark.parametrize("case", TEXTS)
def test_each_way_gives_the_same_matrix(tmp_path, case):
    (path := tmp_path / "matrix.txt").write_text(TEXTS[case], encoding="utf-8")
    assert np.allclose(read_matrix(str(path)), MATRIX, rtol=1e-15, atol=0)


def test_whole_numbers_between_commas_are_no_decimals(tmp_path):
    (path := tmp_path / "matrix.csv").write_text("4,1\n1,9\n")
    assert read_matrix(str(path)).tolist() == [[4, 1], [1, 9]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BARE.replace("2.5", "high"), "line 2, column 'col2': 'high' is not a number"),
        (BARE.replace("2.5", "<2.5"), "'col2' holds limits"),
        (BARE + "1,2,3\n", r"shape \(4, 3\)"),
    ],
)
def test_refusals_name_the_cause(tmp_path, text, message):
    (path := tmp_path / "matrix.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_matrix(str(path))
