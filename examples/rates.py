"""From a frame with text columns to rate ratios and their plot.

The data are the coronary deaths among British doctors in Doll and Hill's study of smoking (1966).

Usage: python examples/rates.py [folder for the picture]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from fastgd import PoissonRegressor

DOCTORS = pd.DataFrame(
    {
        "age": ["35-44", "45-54", "55-64", "65-74", "75-84"] * 2,
        "smoker": ["no"] * 5 + ["yes"] * 5,
        "deaths": [2, 12, 28, 28, 31, 32, 104, 206, 186, 102],
        "years": [18790, 10673, 5710, 2585, 1462, 52407, 43248, 28612, 12663, 5317],
    }
)


def main(folder):
    X, y, offset = DOCTORS[["age", "smoker"]], DOCTORS.deaths, np.log(DOCTORS.years)
    # The ratio for smoking is then that at 55 to 64, and this column its change with each decade.
    X = X.assign(smoker_by_decade=(X.smoker == "yes") * (X.index % 5 - 2))

    model = PoissonRegressor(alpha=0).fit(X, y, offset=offset)
    table = model.summary(X, y, offset=offset)
    print(table)

    ax = table.plot()
    ax.set(title="Coronary deaths among British doctors")
    folder.mkdir(parents=True, exist_ok=True)
    ax.figure.savefig(folder / "rates.png")
    print(f"Saved {folder / 'rates.png'}")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent / "output")
