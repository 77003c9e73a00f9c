"""Turn pytest-benchmark's JSON files into the tables and the chart of docs/performance.md.

Usage: python -m bench.report PAGE RESULTS.json...
A time is the best over all rounds and files, so a peer counts on one core or all, as it prefers.
"""

import json
import math
import re
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from statistics import geometric_mean

from matplotlib.figure import Figure

NOT_PEERS = ("fastgd", "bare read", "tutorial", "encoder + fastgd")


@dataclass
class Case:
    seconds: dict = field(default_factory=dict)
    facts: dict = field(default_factory=dict)

    @property
    def peer(self):
        peers = [library for library in self.seconds if library not in NOT_PEERS]
        return min(peers, key=self.seconds.get)

    def lead(self, over=None):
        return self.seconds.get(over or self.peer, math.nan) / self.seconds["fastgd"]


def read(paths):
    tables = defaultdict(lambda: defaultdict(Case))
    for path in paths:
        results = json.loads(Path(path).read_text())
        for result in results["benchmarks"]:
            facts = result["extra_info"]
            case, library = tables[facts["table"]][facts["case"]], facts["library"]
            best = min(result["stats"]["min"], facts["first"])
            case.seconds[library] = min(case.seconds.get(library, math.inf), best)
            case.facts |= facts
    return tables, results["machine_info"]


def duration(seconds):
    unit, size = ("s", 1) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-3 else ("µs", 1e-6)
    return f"{seconds / size:#.3g}".rstrip(".") + f" {unit}"


def times(ratio):
    return "" if math.isnan(ratio) else f"{ratio:,.{(ratio < 20) + (ratio < 2)}f}x"


def markdown(header, rows):
    lines = [header, ["---", *["--:"] * (len(header) - 1)], *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def summary(cases):
    leads = {name: case.lead() for name, case in cases.items()}
    mean, weakest = geometric_mean(leads.values()), min(leads, key=leads.get)
    return (
        f"The geometric mean of the leads is **{times(mean)}**; "
        f"the weakest is {times(leads[weakest])} ({weakest})."
    )


def descent_table(cases, product_rate):
    rows = []
    for name, case in cases.items():
        step = case.seconds["fastgd"] / case.facts["steps"]
        m, n, k = case.facts["shape"]
        rows.append(
            [
                name,
                duration(step),
                case.peer,
                times(case.lead()),
                times(case.lead("reference")),
                f"{step / case.seconds['bare read']:.2f}" if m * n > 10**7 else "",
                f"{4 * m * n * k / step / product_rate:.0%}" if k >= 10 else "",
            ]
        )
    header = ["X", "A step", "Fastest peer", "Lead", "Over reference", "Bare reads", "Product rate"]
    return f"{markdown(header, rows)}\n\n{summary(cases)}"


def calls_table(cases):
    rivals = [
        name for name in ("reference", "tutorial") if name in next(iter(cases.values())).seconds
    ]
    rows = [
        [name, duration(case.seconds["fastgd"]), *(times(case.lead(rival)) for rival in rivals)]
        for name, case in cases.items()
    ]
    return markdown(["Call", "fastgd", *(f"Lead over {rival}" for rival in rivals)], rows)


def peers_table(cases):
    rows = [
        [
            name,
            duration(case.seconds["fastgd"]),
            case.peer,
            duration(case.seconds[case.peer]),
            times(case.lead()),
        ]
        for name, case in cases.items()
    ]
    return markdown(["Case", "fastgd", "Fastest peer", "Its time", "Lead"], rows)


def frames_table(cases, machine):
    rows = [
        [
            name,
            duration(case.seconds["fastgd"]),
            case.peer,
            times(case.lead()),
            times(case.lead("encoder + fastgd")),
        ]
        for name, case in cases.items()
    ]
    header = ["Frame", "fastgd", "Fastest peer", "Lead", "Over encoder + fastgd"]
    return f"{markdown(header, rows)}\n\n{processor(machine)}."


def dask_table(cases):
    rows = [
        [name, library, duration(seconds), times(case.lead(library))]
        for name, case in cases.items()
        for library, seconds in case.seconds.items()
    ]
    return markdown(["Case", "What", "Time", "Over fastgd's"], rows)


def processor(machine):
    return f"{machine['cpu']['brand_raw']}, {machine['cpu']['count']} cores, {machine['simd']} path"


def machine_text(machine, product_rate, import_seconds):
    versions = ", ".join(f"{name} {version}" for name, version in machine["packages"].items())
    return (
        f"{processor(machine)}, "
        f"Python {machine['python_version']}, {versions}. Matrix products reach "
        f"{product_rate / 1e9:.0f} GFLOP/s. Importing the eight drop-in names and running a first "
        f"small `lr_train` takes {duration(import_seconds)} beyond numpy's import."
    )


def draw(tables, path):
    titles = {"descent": "Fixed-step logistic training", "optimum": "Time to the logistic optimum"}
    counts = [len(tables[table]) for table in titles]
    figure = Figure(figsize=(8.5, 1.6 + 0.21 * sum(counts)), layout="constrained")
    for axes, table in zip(figure.subplots(2, height_ratios=counts), titles, strict=True):
        leads = {name: case.lead() for name, case in tables[table].items()}
        bars = axes.barh(list(leads), list(leads.values()), color="#3572a5")
        axes.bar_label(bars, map(times, leads.values()), padding=3, fontsize=8)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set(title=titles[table], xlabel="times as fast as the fastest peer")
        axes.margins(x=0.1, y=0.01)
        axes.invert_yaxis()
        axes.tick_params(labelsize=8)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100)


def blocks_of_the_full_run(tables, machine):
    product = tables["limits"]["matrix product"]
    product_rate = product.facts["flops"] / min(product.seconds.values())
    import_seconds = tables["limits"]["import"].facts["beyond_numpy"]
    return {
        "machine": machine_text(machine, product_rate, import_seconds),
        "descent": descent_table(tables["descent"], product_rate),
        "calls": calls_table(tables["calls"]),
        "optimum": f"{peers_table(tables['optimum'])}\n\n{summary(tables['optimum'])}",
        "estimators": peers_table(tables["estimators"]),
        "dask": dask_table(tables["dask"]),
    }


def main(page, *paths):
    """Some tables can be timed and rewritten without the others."""
    page, (tables, machine) = Path(page), read(paths)
    blocks = {
        name: f"{peers_table(tables[name])}\n\n{summary(tables[name])} {processor(machine)}."
        for name in tables.keys() & {"paths", "single", "searches", "amounts", "errors", "one_hot"}
    }
    if "frames" in tables:
        blocks["frames"] = frames_table(tables["frames"], machine)
    if "limits" in tables:
        blocks |= blocks_of_the_full_run(tables, machine)
        draw(tables, page.with_suffix(".png"))
    text = re.sub(
        r"<!-- (\w+) -->\n.*?<!-- end -->",
        lambda found: (
            f"<!-- {found[1]} -->\n{blocks[found[1]]}\n<!-- end -->"
            if found[1] in blocks
            else found[0]
        ),
        page.read_text(encoding="utf-8"),
        flags=re.DOTALL,
    )
    page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
