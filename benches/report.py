"""What the scripts share in choosing their tables and in summing up."""

import argparse
from dataclasses import replace
from functools import partial

import pandas as pd
from problems import tables
from scipy.stats import gmean


def parser_of(text):
    return argparse.ArgumentParser(description=text, formatter_class=argparse.RawTextHelpFormatter)


def table_parser(text, parts=None):
    """A parser of the options that `chosen_tables` reads, after one of `parts` if there are any."""
    parser = parser_of(text)
    if parts:
        parser.add_argument("part", choices=parts)
    parser.add_argument("folders", nargs="*", help="of Parquet tables; by default, generated ones")
    parser.add_argument("--only", nargs="+", metavar="TABLE")
    parser.add_argument("--skip", nargs="+", metavar="TABLE", default=[])
    parser.add_argument("--rows", type=int, help="the most rows to train on")
    return parser


def _shortened(load, rows):
    data = load()
    return replace(data, X=data.X[:rows], y=data.y[:rows])


def chosen_tables(options):
    """A loader for each table, by name."""
    found = {}
    for folder in options.folders or [None]:
        found |= tables(folder)
    if unknown := {*(options.only or []), *options.skip} - found.keys():
        raise SystemExit(f"no table is named {sorted(unknown)}; there are {list(found)}")
    names = [name for name in options.only or found if name not in options.skip]
    return {name: partial(_shortened, found[name], options.rows) for name in names}


def show_ratios(ratios):
    """Prints a frame of ratios where less is better, and sums up each column."""
    overall = {
        "geometric mean": ratios.apply(gmean, nan_policy="omit"),
        "median": ratios.median(),
        "worst": ratios.max(),
    }
    print(pd.concat([ratios, pd.DataFrame(overall).T]).round(3).to_string(), flush=True)
